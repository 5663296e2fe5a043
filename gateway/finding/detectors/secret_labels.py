"""The words that announce a password or a key, as patterns over UTF-8 bytes."""


def in_any_case(words: str) -> str:
    """`(?i)` knows only ASCII letters here, so other words are spelled out in each case."""
    spellings = (
        spelling
        for word in words.split("|")
        for spelling in ((word,) if word.isascii() else (word, word.capitalize(), word.upper()))
    )
    return "|".join(dict.fromkeys(spellings))


PASSWORD_WORD = in_any_case(
    "pass(?:word|wd|phrase|code|wort|ord)|kennwort|wachtwoord|mot[ _-]?de[ _-]?passe|contraseña"
    "|contrasena|contrasenya|senha|palavra[ _-]?passe|hasło|haslo|heslo|lösenord|losenord"
    "|adgangskode|salasana|jelszó|jelszo|şifre|sifre|kata[ _]sandi|mật khẩu|пароль|lozinka|geslo"
    "|κωδικός πρόσβασης|密码|密碼|口令|パスワード|暗証番号|비밀번호|패스워드|รหัสผ่าน"
    "|पासवर्ड|סיסמה|كلمة المرور"
)
"""What a person, or a form, calls a password."""

DIRECTIVE = "requirepass|masterauth|bindpw|rootpw|auth_pass"
"""Settings whose value follows a space."""

_SHORT_PASSWORD = (
    rf"pwd|pswd|(?:_|\.)(?:pass|pw|psw)|(?:\b|_)(?:psk|mdp)|{DIRECTIVE}"
    "|(?:db|ssh|pg|smtp|ftp|mysql|admin|root|user|store|key)pass"
)
PASSWORD = rf"(?i:{PASSWORD_WORD}|{_SHORT_PASSWORD})|[a-z](?:Pass|Pw)"

_KIND_OF_KEY = (
    "api|access|secret|private|auth|account|licen[cs]e|(?:en|de)cryption|signing|master|client|app"
    "|subscription|admin|service|session|functions|shared|hmac|jwt|webhook|consumer|deploy|aes"
    "|cipher|crypto|storage|write|integration|unseal|recovery|wep|wpa|wifi"
)
_KEY_WORD = in_any_case(
    "secret(?:_id|string|_key_base)?|token|credentials?|key[-_]data|_salt|_pepper|geheimnis|secreto"
    "|segredo|segreto|jeton|api-schlüssel|clé api|clé d'api|(?:clave|chave|chiave)[ _](?:de )?api"
    "|api-?sleutel|токен|секрет|api-ключ|密钥|密鑰|秘钥|金鑰|令牌|トークン|シークレット|apiキー|토큰"
)
KEY = rf"(?i:(?:{_KIND_OF_KEY})[ _.-]?key|{_KEY_WORD})|[A-Z]_KEY"

LABEL_GATE = rf"(?:{PASSWORD}|(?:{KEY})(?:[^A-Za-z]|$)|(?i:\bpw|\bpass[\"']? ?[:=]|authorization))"
"""Matches wherever a label does, loose ones included."""

_SUFFIX = r"(?i:_?\d\d?|_(?:prod|production|dev|staging|test|live|value))?"
PASSWORD_LABEL = rf"(?:{PASSWORD}){_SUFFIX}"
KEY_LABEL = rf"(?:{KEY}){_SUFFIX}"
ANY_LABEL = rf"(?:{PASSWORD}|{KEY}){_SUFFIX}"

"""Each example marks its values as «value». All else in it must be left alone."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.finding import detectors
from gateway.finding.detectors import CONTEXT, NAMES, Certain, Detectors
from gateway.policy.model import BUILT_IN

DETECTORS = Detectors(BUILT_IN)
FAKE = "FAKE0fake1" * 10
LINE = "RkFLRQ0fake+/" * 5
BEGIN, END = (f"-----{word} RSA PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))

KEYS = [
    prefix + FAKE[:length]
    for prefix, length in [
        ("sk-", 48), ("sk-proj-", 90), ("sk-ant-api03-", 95), ("gsk_", 52), ("xai-", 80),
        ("hf_", 34), ("AIza", 35), ("ya29.", 60), ("ghp_", 36), ("github_pat_", 82),
        ("glpat-", 20), ("npm_", 36), ("sk_live_", 24), ("whsec_", 32), ("xoxb-1-2-", 24),
        ("gwk_", 43), ("123456789:AA", 33), ("abc8Q~", 34), ("eyJmYWtlIjoxfQ.eyJmYWtlIjoxfQ.", 43),
        ("vca_", 56), ("vcr_", 56), ("fm2_", 100), ("fm1r_", 100), ("pscale_oauth_", 32),
        ("figd_", 38), ("dp.st.dev_eu-1.", 43), ("dp.scim.", 43), ("glagent-", 50), ("jina_", 64),
        ("fw_", 24), ("cfut_", 48), ("HRKU-", 60), ("tgp_v1_", 43), ("pcsk_abcde_", 63),
        (f"wandb_v1_{FAKE[:27]}_", 49), (f"{FAKE[:14]}.atlasv1.", 67), (f"re_{FAKE[:8]}_", 24),
        (f"{FAKE[:52]}JQQJ99", 26), (f"xsmtpsib-{'0a' * 32}-", 16), (f"ops_eyJ{FAKE}-_", 60),
        (f"ghs_1234567_eyJ{FAKE}.eyJ{FAKE}.-_", 86), ("ghs_", 36), ("xwfp-1-2-", 32),
        ("xoxc-1-2-3-", 64), ("xoxd-a/b+", 100), ("xoxe.xapp-1-", 90), ("sk_org_", 40),
        ("sk_org_live_", 40), ("hf_oauth_", 34), (f"hf_jwt_eyJ{FAKE}.{FAKE}.", 43),
        ("GR13" + "48941", 20), ("sk_car_", 20), ("llx-", 48), ("rpa_", 46), ("rnd_", 28),
        ("napi_", 64), ("mdb_sa_sk_", 40), ("sha256~", 43), ("SWMTKN-1-", 75), ("nfc_", 36),
        ("sntrya_", 64), ("NRAK-", 27), ("phx_", 47), (f"dt0c01.{FAKE[:24]}.", 64), ("BBDC-", 44),
        ("CCIPAT_", 63), ("bkua_", 40), ("squ_", 40), ("sgp_local_", 40), ("AKCp", 69),
        ("pnu_", 36), ("shippo_live_", 40), ("EZAK", 54), ("mlsn.", 64), ("CFPAT-", 43),
        (f"00D{FAKE[:12]}!", 96), (f"sl.u.{FAKE}", 40), (f"sk.eyJ{FAKE}.", 22), ("pa-", 43),
    ]
] + [
    "AKIA" + "FAKE" * 4,
    f"glpat-{FAKE[:40]}.0w0fake01",
    f"glrt-{FAKE[:40]}.01.0w0fake01",
    f"{FAKE[:52]}JQQJ99{FAKE[:28]}==",
    "pat-ap1-" + "-".join("0a" * n for n in (4, 2, 2, 2, 6)),
    "-".join(["A3", "FAKE01", "FAKE02", *["FAKE3"] * 4]),
]  # fmt: skip

EXAMPLES = {
    "email": [
        "请发给«pat@example.test»谢谢",
        "Write to «pat.lee+tag@mail.example.co.uk».",
        "'«o'brien@example.com»' and «d’arcy@example.com»",
        "f'«pat@example.com»'",
        "“«josé.núñez@correo.example»”",
        "«12345@163.com», <«a_b@x.io»>",
        "mailto:«pat@example.com»?subject=x",
        "https://example.com/?to=«pat@example.com»&x=1",
        "http://host:8080?to=«pat@example.com»",
        "\ud800«pat@example.com»",
    ],
    "phone": [
        "«555-123-2002»",
        "2026-03-04 «415-555-1234»",
        "«(415) 555-1234», «415.555.1234x12» or «1-800-555-0199»",
        "it is «415 555 1234» today",
        "«+44 20 7946 0958» 24 hours",
        "«+41 (0)44 668 18 00» «+14155552671» «+86 138 0013 8000»",
        "«(+34) 612 345 678»",
        "电话«13800000000»请回",
        "«138-0013-8000»，«010-62345678»",
        '{"phone":«12025550143»,"id":12025550143}',
        '{"homePhone": "«020 7946 0958»", "mobile_number": "«0412345678»"}',
        '"mobile": "«1712345678»"',
        "<tel>«030/1234567»</tel>",
        "call Ann at «450 0840»?",
        "My phone number is «06 12 34 56 78».",
        "Phone: «555-123-2002» 24 hours",
        "«781 1704» office\n",
        "Phones: «020 7946 0958», «020 7946 0959» or «0161 496 0000»",
        "call «415-555-1234», or call «0 415-555-1234»",
        "Tel.: «+49 (0) 30 / 123 456 78»",
    ],
    "card": [
        "order 99 «4111 1111 1111 1111»",
        "«4111 1111 1111 1111» 123",
        "2026 «5555-5555-5555-4444» 12/27",
        "«3782 822463 10005» and «378282246310005».",
        "卡号«6200000000000005»。",
        "card number: «630427373398»",
        "statement_«4111111111111111»_may.pdf",
        "1,«4111111111111111»,2",
        "«4111 1111 1111 1111»_«5555  5555  5555  4444» 1000.5",
    ],
    "iban": [
        "«GB82 WEST 1234 5698 7654 32» then",
        "«BE68 5390 0754 7034» from Ann",
        "账户«DE89370400440532013000»。",
        "«de89 3704 0044 0532 0130 00»",
    ],
    "ssn": ["«123-45-6789».", "SSN: «123456789»", "social security number is «123 45 6789»"],
    "cn_id": ["是«11010519491231002X»。", "«11010519491231002x»", "身份证号：«110105491231002»"],
    "ip_address": [
        "from «192.168.1.20»:8080 and «10.0.0.0»/8.",
        "地址«203.0.113.9»。",
        "http://«10.1.2.3»/x",
        "[«2001:db8::1»]:443 «fe80::1ff:fe23:4567:890a»%eth0",
        "addr:«2001:0db8:85a3:0000:0000:8a2e:0370:7334».",
    ],
    "credential": [
        *(f"用«{key}»吧, («{key}»)." for key in KEYS),
        f"key:\n«{BEGIN}\n{LINE}\n{LINE}\nRkE=\n{END}»\nbye",
        f"1\t«{BEGIN}\r\n2\t{LINE}\r\n3\tRkE=\r\n4\t{END}»",
        f"«{BEGIN}\nProc-Type: 4,ENCRYPTED\n\n{LINE}\n{END}»",
        f"«{BEGIN}\n{LINE}\nRkFL»",
        f"«{BEGIN}\nRkFLRQ==\n{END}»",
        f'{{"head": "{BEGIN}", "body": ["«{LINE}»", "«{LINE}»", "«RkE=»"], "tail": "{END}"}}',
        f'key = ("{BEGIN}\n" +\n "«{LINE}\n»" +\n "«RkE=\n{END}»")',
        '{"password": "«,fake1»", "pwd": "«]fake1»", "passwd": "«:12345»", "pw_pass": «12345678»}',
        f"Authorization: Bearer «{FAKE[:24]}».",
        "Authorization: Basic «ZmFrZTpmYWtl»",
        "postgres://app:«fake@pw1»@db.example.com:5432/x",
        "redis://:«fakepw»@cache",
        "db://[[p:user:k3x9w2mqa7bd]]:«fakepw»@cache",
        "curl -u ann:«fakepw1» x",
        f"https://hooks.slack.com/services/«T0/B0/{FAKE[:24]}»",
        "DB_PASSWORD=«fake&pw(1)#x»\r\nDB_PASS=«swordfish»\r\n",
        f"export AWS_SECRET_ACCESS_KEY=«{FAKE[:20]}/{FAKE[:19]}»",
        f"STRIPE_KEY='«{FAKE[:20]}»'",
        '{"password": "«correct horse battery»", "apiKey":"«fake1234fake»"}',
        '{"password": "«p@ss"<é9word»"}',
        '{"password": "«fake1pw»',
        "db:\n  password: «swordfish»\n  client_secret: «fake-9f8e7d6c»\n",
        'password: str = "«fakepw»"',
        "my password is «hunter2!x», thanks",
        "The password for the admin is «Fake.rex9».",
        "my password is “«swordfish»”",
        "密码是«abc12345»，口令：«fake#pw»。密码«123456»",
        "mysql --password «fakepw1» -h x",
        "DB_PASSWORD=«my.dog.rex»\nPASSWORD=«Tr0ub(4»\npassword: '«supersecret»'",
        'JWT_SECRET=«made-up-of-words»\n{"client_secret": "«madeupofwords»"}',
        "PASSWORD=«ab*cd12»\nPASSWORD=«<f4k&e!»\nPASSWORD=«{f4k&e!»\nPASSWORD=«fa(k)e!9»",
        "Authorization: Bearer «onlylettersinhere», user: ann pass: «fakepw1»",
        "export DB_PASSWORD=«fa[k,Ey;pw=1).»\nPASSWORD=get_password()\n",
        "PASSWORD=«>f4K(e#»\nmy password is «fA4[k(9<E/x]» ok\napi_key: «F4k&e=(a,K9}.»\n",
        f"Cookie: lang=en; PHPSESSID=«{FAKE[:26]}»\r\nSet-Cookie: a=«{FAKE[:30]}»; Path=/",
        f"/blob?sv=1&sig=«{FAKE[:40]}»&se=2 https://«{FAKE[:40]}»@host/a.git",
        f"Authorization: «{FAKE[:32]}»",
        f"Password:\n«fA4k#e9Pw»\nYour API key:\n```\n«{FAKE[:32]}»\n```",
        f"secret: >-\n  «{FAKE[:32]}»\npassword: «Swordfish»\n",
        '- name: DB_PASSWORD\n  value: «fakepw1»\n{"Name": "DB_PASSWORD", "Value": "«fakepw»"}',
        "define('DB_PASSWORD', '«fakepw12»'); CREATE USER a IDENTIFIED BY '«fake pw»';",
        "mysql -u root -p«fakepw1» db; sshpass -p «fakepw1» ssh x",
        '{"auth": "«ZmFrZTpmYWtl»"}',
        "<password>«fakepw»</password>",
        '{"name":"DB_PASSWORD","value":"«fakepw»"} [password] => «fakepw1»',
        'ds.setPassword("«fake pw»"); get(u, auth=("ann", "«fakepw»")); s.login(user, \'«fakepw»\')',
        'ConvertTo-SecureString "«fakepw»" -AsPlainText',
        f"aws configure set aws_secret_access_key «{FAKE[:20]}/{FAKE[:19]}»",
        "?token=a&password=«fakepw1»&x=1",
        'token=login(password="«fakepw1»")',
        "Server=x;Pwd=«fakepw1»;Database=y",
    ],
}

HARMLESS = [
    "see build.py, disk-usage-report-generator, at=1760000000008",
    "9007199254740991 0.4111111111111111 4111111111111112",
    "550e8400-e29b-41d4-a716-446655440000 de12d41d8cd98f00b204e9800998ecf8",
    'order #W2378156, {"item_id": "4155551234", "phone": null, "id": 4155551234}',
    "order number 13800138000, 订单号：13800138000",
    "call_1234567890, call me on 2026-03-04, the call at 1760000000",
    "1200000 mobile users, +1234567.89, 2026-03-04T10:00:00+0800",
    "100 415 555 1234 200, ORD-415-555-1234, 000-12-3456, A-123-45-6789",
    "git@github.com:a/b.git pkg@1.2.3 pkg@1.2.3-beta.rc icon@2x.png",
    "+@pytest.fixture\n@app.route with@app.route ssh://deploy@host.example.com/x",
    "127.0.0.1 0.0.0.0 255.255.255.0 ::1 :: 1.2.3.4.5 999.1.1.1",
    "v1.2.3.4 version 1.2.3.4 Chrome/120.0.0.0 pkg==1.2.3.4",
    "Face::add a[2000::2] 12:30:45 00:1a:2b:3c:4d:5e",
    "password=[[p:credential:k3x9w2mqa7bd]] password: [hidden] password=138****1234",
    'password: "[[p:credential:k3x9w2mqa7bd]]", password is [mobile number]',
    "x://app:[[p:credential:k3x9w2mqa7bd]]@db x://[[p:user:k3x9w2mqa7bd]]@db x://a:[hidden]@db",
    "x://user:${DB_PASSWORD}@db x://user:password@db x://a:<pw>@db http://host:80/a@b",
    "PASSWORD=${VAR} API_KEY=<your-key> TOKEN=$TOKEN1 api_key='your-api-key-1'",
    'password = os.environ["PW1"]; token = make_token2(user); secret = cfg.v2.secret',
    "def login(password: str, token: Optional[str] = None, pwd: SecretStr):",
    "login(password=password, pwd=given)\npassword = entered\npassword: string\n",
    '{"password": "Enter your password", "token": "Hello", "max_tokens": 100000000}',
    '{"next_page_token": "Cg0fake1fake2", "prompt_cache_key": "fake1234fake"}',
    "The password is wrong! A password is case-sensitive. The password is 8 characters.",
    "Bearer tokens, basic understanding, sk-your-api-key-goes-here, sk-xxxxxxxxxxxxxxxxxxxxxxxx",
    f"It starts with {BEGIN} and ends with {END}.",
    "密码错误，请重试。docker run -u 1000:1000 x",
    'ENV_API_KEY = "MY_API_KEY"; private_key: Ed25519PrivateKey; password = password[:127]',
    "x://<user>:<password>@host, api_key=resolved_value)",
    "n = size + 98172488, free=15482871808, the call (2026-07-28)",
    'api_key="my-api-key", f"password={password!r}", Authorization: Bearer YOUR_TOKEN',
    "session=550e8400-e29b-41d4-a716-446655440000 /a?key=uploads/2026/report-final.pdf",
    'Enter password:\nERROR 1045 (28000)\n["password", "address1"], get("token", "oauth2_token")',
    'input("Password: "), "fake1234"; {"token": 1.5e+30, "password":true,"retries2":3}',
    "root@web-01.prod:/var$ mysql -u root -p shop",
    "hf_oauth_expiration_minutes hf_oauth_client_id_for_the_space_that_is_being_built",
    "task_org_identifier_of_the_owner napi_create_threadsafe_function rnd_generator_state",
    "PWD=/home/ann/src\nOLDPWD=/tmp\n",
]

NATIONAL = {
    "au_tfn": "TFN «123 456 782»",
    "be_nn": "«85.07.30-033.28»",
    "br_cpf": "«390.533.447-05»",
    "ca_sin": "SIN: «123456782»",
    "ch_ahv": "«756.9217.0769.85»",
    "de_idnr": "Steuer-ID «36 574 261 809»",
    "es_dni": "«54362315K»",
    "es_nie": "«X2482300W»",
    "fi_hetu": "«131052-308T»",
    "fr_nir": "«2 95 10 99 126 111 93»",
    "gb_nhs": "NHS number «9434765919»",
    "il_id": "ID «039337423»",
    "in_aadhaar": "«2341 2341 2346»",
    "in_pan": "«ACUPA7085R»",
    "it_codice_fiscale": "«RCCMNL83S18D969H»",
    "jp_my_number": "個人番号：«621498320257»",
    "kr_rrn": "«971013-1019901»",
    "mx_curp": "«BOXW310820HNERXN09»",
    "nl_bsn": "BSN «111222333»",
    "no_fnr": "fnr «151086 95088»",
    "pl_pesel": "PESEL «44051401359»",
    "se_personnummer": "«880320-0016»",
    "tr_kimlik": "TC Kimlik No: «17291716060»",
    "us_itin": "«912-90-3456»",
    "za_id": "ID number «7503305044089»",
}


def plain(marked):
    return re.sub("[«»]", "", marked)


def marked_by(detectors, text, cls):
    for start, end, found in sorted(detectors.find(text), reverse=True):
        note = "" if found == cls else f"({found})"
        text = f"{text[:start]}«{text[start:end]}»{note}{text[end:]}"
    return text


@pytest.mark.parametrize(
    ("cls", "marked"), [(c, text) for c, texts in EXAMPLES.items() for text in texts], ids=ascii
)
def test_exactly_the_value_is_found(cls, marked):
    assert marked_by(DETECTORS, plain(marked), cls) == marked


@pytest.mark.parametrize("text", HARMLESS)
def test_harmless_text_is_left_alone(text):
    assert marked_by(DETECTORS, text, None) == text


@pytest.mark.parametrize("cls", sorted(set(NAMES) - set(BUILT_IN)))
def test_a_national_id_is_found_only_when_switched_on(cls):
    text = plain(NATIONAL[cls])
    assert marked_by(Detectors([cls]), text, cls) == NATIONAL[cls]
    assert cls not in {span.cls for span in DETECTORS.find(text)}


@pytest.mark.parametrize("key", [*KEYS, f"{BEGIN}\n{LINE}\n{END}"], ids=lambda key: key[:12])
def test_a_key_known_by_its_format_is_certain(key):
    for text in (key, f"密码 api_key={key}", f'password: "use {key} now"'):
        assert any(isinstance(span, Certain) for span in DETECTORS.find(text))


@pytest.mark.parametrize(
    "text", ["password: swordfish", "token='build-2031'", "sk-a1-b2-c3-d4-e5-f6-g7-h8", "a@b.org"]
)
def test_a_value_that_could_be_something_else_is_not_certain(text):
    assert [type(span) is Certain for span in DETECTORS.find(text)] == [False]


def test_a_weak_checksum_needs_a_cue():
    assert Detectors(["nl_bsn", "gb_nhs"]).find("order 111222333, item 9434765919") == []


def test_a_card_is_not_swallowed_by_one_that_overlaps_it():
    text = "4008 4111 1111 1111 1111"
    assert (5, len(text), "card") in DETECTORS.find(text)


def test_a_long_secret_is_covered_to_its_end():
    for text in (f"token={FAKE * 50}", f'token="{FAKE * 50}'):
        assert [span.end for span in DETECTORS.find(text)] == [len(text)]


@pytest.mark.parametrize(
    ("text", "held"),
    [
        ("今天天气很好，我们去公园", ""),
        ("I have sent the par", "par"),
        ("I have sent it. ", ""),
        ("There are 3 items in", "in"),
        ("发给pat@exa", "pat@exa"),
        ("write to josé", "josé"),
        ("it is 4111 1111 ", "4111 1111 "),
        ("to GB82 WEST 12", "GB82 WEST 12"),
        ('the password: "a b ', 'password: "a b '),
        ('the password: "a b" is ', ""),
        (f"see {BEGIN}\n{LINE}\n", f"{BEGIN}\n{LINE}\n"),
        (f"see {BEGIN}\n{LINE}\n{END}\n", ""),
    ],
)
def test_only_what_may_still_match_is_held(text, held):
    assert text[DETECTORS.open_from(text) :] == held


def streamed(detectors, pieces):
    """The spans that a stream finds, when it keeps no more than CONTEXT released characters."""
    spans, text, released = set(), "", 0
    for piece in [*pieces, None]:
        text += piece or ""
        base = max(0, released - CONTEXT)
        window = text[base:]
        found = [(base + a, base + b, cls) for a, b, cls in detectors.find(window)]
        cut = len(text) if piece is None else base + detectors.open_from(window)
        for start, end, _ in sorted(found, reverse=True):
            cut = start if released <= start < cut < end else cut
        spans |= {span for span in found if released <= span[0] < cut}
        released = max(released, cut)
    return spans


TEXTS = [plain(text) for texts in EXAMPLES.values() for text in texts]
TEXTS += [*HARMLESS, *map(plain, NATIONAL.values())]
EVERYTHING = Detectors(NAMES)


def test_one_character_at_a_time_gives_the_same_spans():
    for text in TEXTS:
        assert streamed(EVERYTHING, text) == set(EVERYTHING.find(text)), text


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(
        st.tuples(st.sampled_from(TEXTS), st.sampled_from([" ", "\n", "，", ", "])), max_size=4
    ),
    st.integers(1, 12),
)
def test_any_cutting_gives_the_same_spans(parts, size):
    text = "".join(part + separator for part, separator in parts)
    pieces = [text[start : start + size] for start in range(0, len(text), size)]
    assert streamed(EVERYTHING, pieces) == set(EVERYTHING.find(text))


@pytest.mark.parametrize("rule", [r for r in detectors._RULES if r.cls not in detectors.IN_WORDS])
def test_a_stream_may_skip_these_rules_in_plain_words(rule):
    """Every way through the pattern has a digit or an `@`."""

    def needs_one(items):
        return any(map(is_needed, items))

    def is_needed(item):
        kind, content = str(item[0]), item[1]
        if kind == "LITERAL":
            return chr(content) in "0123456789@"
        if kind == "RANGE":
            return ord("0") <= content[0] <= content[1] <= ord("9")
        if kind == "IN":
            return all(map(is_needed, content))
        if kind == "BRANCH":
            return all(map(needs_one, content[1]))
        if kind in ("SUBPATTERN", "MAX_REPEAT"):
            return (kind == "SUBPATTERN" or content[0] > 0) and needs_one(content[-1])
        return str(content) == "CATEGORY_DIGIT"

    assert needs_one(re._parser.parse(rule.pattern))

"""Made-up text and values, new on every call, so that no proxy has seen them before."""

from random import Random
from string import ascii_letters, digits

# Words are drawn from this passage, which gives them the lengths and frequencies of English.
_PASSAGE = """
Thank you for getting back to me about the order that I placed last week. The parcel arrived on
Tuesday but the box was open and one of the two lamps had a crack along its base. I would like to
send it back and have the money returned to the account that I paid from. If that is not possible
then a replacement in the same colour would be fine as long as it gets here before the end of the
month. Our team has looked into what happened and it seems that the carrier left the shipment in a
warehouse over the weekend. We are sorry for the trouble and have asked them to explain the delay.
You can print a label from the returns page or take the item to any of our stores where someone
will check it and issue a refund straight away. Please keep the receipt until the payment shows on
your statement which usually takes between three and five working days. The manager also reviewed
the history of this customer and noted that earlier deliveries were made on time without damage.
Let me know whether there is anything else you need or if you would rather speak to a colleague.
"""
_WORDS = _PASSAGE.replace(".", "").split()
_STREET_KINDS = ("Street", "Avenue", "Lane", "Drive", "Road")
_AREA_CODES = (202, 212, 303, 312, 415, 503, 617, 702)


def sentence(random: Random) -> str:
    words = random.choices(_WORDS, k=random.randint(8, 22))
    if random.random() < 0.4:
        words[len(words) // 2] += ","
    if random.random() < 0.2:
        words.insert(2, str(random.randint(2, 400)))
    text = " ".join(words)
    return f"{text[0].upper()}{text[1:]}."


def prose(random: Random, size: int) -> str:
    """Whole sentences, in paragraphs, of about `size` characters."""
    parts = []
    while size > 40:
        parts.append(sentence(random) + random.choice((" ", " ", " ", " ", "\n\n")))
        size -= len(parts[-1])
    return "".join(parts).rstrip()


def name(random: Random) -> str:
    syllables = (random.choice("bdfgklmnprstvz") + random.choice("aeiou") for _ in range(4))
    return "".join(syllables).capitalize()


def email(random: Random) -> str:
    return f"{name(random)}.{name(random)}{random.randint(1000, 9999)}@example.com".lower()


def phone(random: Random) -> str:
    return f"{random.choice(_AREA_CODES)}-{random.randint(220, 899)}-{random.randint(1000, 9999)}"


def street(random: Random) -> str:
    return f"{random.randint(100, 999)} {name(random)} {random.choice(_STREET_KINDS)}"


def zip_code(random: Random) -> str:
    return str(random.randint(10000, 99999))


def user_id(random: Random) -> str:
    return f"{name(random)}_{name(random)}_{random.randint(1000, 9999)}".lower()


def call_id(random: Random) -> str:
    return "call_" + "".join(random.choices(ascii_letters + digits, k=24))

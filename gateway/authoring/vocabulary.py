"""Which names of fields suggest sensitive data."""

import re
from functools import lru_cache

# A field is of a class if its name ends in one of these. The longest ending decides.
_ENDINGS = {
    "person_name": "firstname lastname fullname middlename maidenname surname givenname familyname"
    " forename nickname displayname legalname customername clientname patientname employeename"
    " contactname holdername cardholder accountholder vorname nachname 姓名",
    "address": "address addresses addr addressline street streetname zip zipcode postcode"
    " postalcode latitude longitude adresse 地址 住址",
    "birth_date": "birthdate birthday dateofbirth dob born bornon geburtsdatum 生日 出生日期",
    "identity_number": "passport passportid nationalid taxid idcard idnumber driverslicense"
    " driverlicense drivinglicence licenseplate nino nhs mrn medicalrecord insuranceid 护照 身份证",
    "bank_account": "accountnumber accountno bankaccount routingnumber sortcode 账号",
    "user_id": "userid username customerid patientid employeeid memberid",
    "secret": "password passwd pwd passphrase passcode secret secretkey apikey accesskey privatekey"
    " token otp securityanswer cookie authorization 密码 密钥",
    "pay": "salary salaries wage wages income compensation bonus payrate hourlyrate networth"
    " creditscore gehalt 工资 薪资 收入",
    "health": "diagnosis diagnoses medication medications allergy allergies bloodtype disability"
    " medicalhistory medicalcondition prescription symptoms 诊断 病史",
    "personal_trait": "gender sex ethnicity race religion nationality maritalstatus"
    " sexualorientation 性别 民族",
    "email": "email emails emailaddress mail 邮箱",
    "phone": "phone phones telephone tel mobile cellphone fax 电话 手机",
    "card": "cardnumber creditcard pan pin cvv cvc securitycode 卡号",
    "iban": "iban",
    "ssn": "ssn socialsecurity",
    "ip_address": "ip ipaddress ipaddr",
    "": "pagetoken nexttoken continuationtoken synctoken webaddress macaddress",
}
_CLASS_BY_ENDING = {ending: cls for cls, text in _ENDINGS.items() for ending in text.split()}
_UNSPACED_ENDINGS = [ending for ending in _CLASS_BY_ENDING if not ending.isascii()]
_TRAILERS = set("number num no nr amount usd eur gbp cny hash value line code annual".split())

ALSO_FOUND_AS = {"person_name": "person", "user_id": "person"}
"""The built-in class that has such a value when a user types it before any record has shown it."""

EVERYDAY_CLASSES = ("person", "person_name", "user_id", "email", "phone", "address")
"""Those that a letter, a note or a search is expected to hold, unlike a card or a secret."""

NEVER_PASSED_ON = ("pay", "health", "personal_trait")
"""Tools seldom need these, so a draft hides them unless a tool's schema asks for one."""

PEOPLE = set(
    "customer customers user users patient patients employee employees person people contact"
    " contacts member members client clients passenger passengers recipient sender owner staff"
    " applicant guest student students profile".split()
)
_EVERYDAY = PEOPLE | _TRAILERS | set(
    "name first last middle full given family date of birth home work office billing shipping"
    " delivery mailing postal primary secondary alternate backup emergency personal business"
    " current previous new old base gross net monthly yearly total api access refresh auth session"
    " bearer private key id card credit bank account tax national social security driver drivers"
    " license medical record blood type marital status login remote source server host to from cc"
    " bcc reply payment payer payee ref reference note notes comment message text description"
    " crm db database admin manager parent spouse cell day e".split()
)  # fmt: skip


def words_of(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return re.findall(r"[^\W\d_]+", spaced.lower())


@lru_cache(maxsize=4096)
def class_named_by(key: str) -> str:
    words = words_of(key)
    while words:
        for start in range(max(0, len(words) - 4), len(words)):
            if (cls := _CLASS_BY_ENDING.get("".join(words[start:]))) is not None:
                return cls
        if words[-1] not in _TRAILERS:
            last = re.sub("号码?$", "", words[-1])
            return next((_CLASS_BY_ENDING[e] for e in _UNSPACED_ENDINGS if last.endswith(e)), "")
        words.pop()
    return ""


def unusual_words(key: str) -> list[str]:
    """The words of a key that are not the stuff of field names, and so may be someone's data."""
    return [w for w in words_of(key) if w not in _EVERYDAY and w not in _CLASS_BY_ENDING]

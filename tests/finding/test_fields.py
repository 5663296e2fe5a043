"""Declared fields in each notation. In a case, «» marks exactly what must be reported."""

import json
import re
from itertools import pairwise

import pytest

from gateway.finding.fields import FieldFinder, bare_numbers, leaves
from gateway.text.spans import splice

FINDER = FieldFinder(
    {
        "email": "email",
        "zip": "zip",
        "lastName": "name",
        "address": "address",
        "score": "score",
        "customer.idCard": "id_card",
        "a.*.b": "starred",
        "secrets.*": "secret",
        "手机号": "mobile",
    }
)
TOKEN = "[[p:email:k3x9w2mqa7bd]]"

LITERALS = [
    '{"email": "«a@b.co»", "backup_email": "c", "emails": "d", "zip":«12345»}',
    '{"Last Name": "«Li»", "LAST-NAME": "«Wu»", "backup email": "x"}',
    '{"email": null, "zip": "", "score": «true»}',
    '{"address": {"city": "«Oslo»", "lines": ["«a»", «2», null], "n": {}}, "k": 1}',
    '{"email"\n :\n "«a»"}',
    "{'score': «87», 'last_name': \"«O'Neil»\", 'zip': None}",
    'Here it\'s: {"email": "«a\\"b»"} and that\'s all',
    '{"k": 1, "email": "«a@b»',
    'il": "x.", "email": "«a\\nb»", "k": 2}',
    'email": "«a»", "k": 2}',
    r'{"out": "{\"email\": \"«a@b.co»\", \"zip\": «1»}"}',
    r'x\", \"email\": \"«a@b.co»\"}", "k": "v"}',
    r'{"out": "see {\"email\": \"«a@b»',
    r'{"out": "k: 1\nemail: «a@b.co»\nn: 2"}',
    r'{"\u624b\u673a\u53f7": "«138»"}',
    '2: {\n3:   "address": {\n4:     "city": "«Oslo»",\n5:     "n": «4»\n6:   },\n7: "k": 1',
    '   12\t"address": [\n   13\t  "«x»",\n   14\t  «5»\n   15\t]',
    '12→  "address": [\n13→  "«x»"\n14→]',
    'a/b.json:3:  "address": {\na/b.json-4-  "city": "«x»"\na/b.json-5-  }',
    '+  "address": {\n+    "city": "«x»",\n-    "city": "«y»"\n   }',
    "const u = {email: '«a@b.co»', zip: «123», k: 1};",
    "{\n  zip: «123»,\n  k: 1\n}",
    '{"customer": [{"idCard": "«1»"}], "other": {"idCard": "2"}, "idCard": "3"}',
    r'{"customer": "{\"idCard\": \"«1»\"}"}',
    '{"customer.idCard": "«1»", "address.city": "«x»"}',
    '{"a": {"x": {"b": «1»}, "b": 2}, "secrets": {"k": "«v»"}}',
    "email='«a@b.co»' score=«87» k=1",
    "Record(customer=Customer(id_card='«1»'), id_card='2', score=«8.5»)",
    "R(score=Decimal('«1.5»'), zip=datetime.date(«1990, 1, 2»), email=SecretStr('«x»'))",
    "score=<«Level.A: 1»> k=1",
    "address=Address(city='«Oslo»', n=«4») k='v'",
    "{'address': '«long »'\n            '«more»',\n 'k': 'v'}",
    r'{"e\u006dail": "«a»"}',
    '{"zip": [«1»\n, «2»], "score": [«3» ]}',
    "1: {'address': '«long »'\n2:             '«more»',\n3:  'k': 'v'}",
    "2 errors\ncustomer.0.id_card\n  Too long [type=string_too_long, input_value='«K1»', input_type=str]",
    "zip\n  Field required [type=missing, input_value={'email': '«a@...ey»': 1}, input_type=dict]",
    '[{"type":"x","loc":["body","address",0,"city"],"msg":"Bad [a]","input":"«Oslo»","url":"u"}]',
    "[{'loc': ('zip',), 'msg': 'Bad', 'input': «12»}, {'loc': ('k',), 'msg': 'Bad', 'input': 1}]",
    '{"loc": ["zip"], "msg": "Field required", "input": {"k": 1}}',
    "DETAIL:  Key (last_name)=(«Li (Lee)») already exists.",
    "OrderedDict([('email', '«a»'), ('k', 'v')])",
    'id,data\n1,"{""email"": ""«a»"", ""zip"": «1»}"',
    "<p>{&quot;email&quot;: &quot;«a»&quot;}</p>",
]
PAIRS = [
    "k: 1\nemail: «a@b.co»\nzip: '«01234»'  # note\nscore: «5» # note",
    "address:\n  city: «Oslo»\n  lines:\n  - «a b»\n  - «c»\n  n: null\nk: v",
    "address:\n- «a»\n- k: «b»\nk: v",
    "- address:\n    city: «x»\n  k: v\n- k: w",
    "address: |\n  «1 Main St\n  Oslo: N»\nk: v",
    "address: «1 Main\n  St»\nk: v",
    "address: '«1 Main\n  St»'\nk: v",
    "1: address:\n2:   city: «x»\n3: k: v",
    "address: {city: «New York», n: «4»}\nemail: [«a@b.co», «c@d.co»]",
    "{email: «a@b.co», last_name: «van Dyk», k: v}",
    "customer:\n  k: v\n  idCard: «1»\nother:\n  idCard: 2",
    "\ufeffEmail: «a@b.co»\r\nLast Name: «van Dyk»\r\nBackup Email: x\r\n",
    "- **Email:** «a@b.co»\n- **Zip**: `«123»`\n1. Last name: **«Li»**",
    "Last name: «Li», Address: «1 Main St, Oslo», Zip: «123»",
    "Found a user (zip: «12345») with email: «a@b.co». Thanks",
    "My zip: «12345» and nothing else",
    "Zip: «(415) 555»",
    "Email:\n«a@b.co»\n",
    "姓名：张三，手机号：«13812345678»，备注：无",
    "手机号：«138»\n备用手机号：139",
    'level=info email=«a@b.co» last_name="«van Dyk»" zip= k=v',
    "GET /u?email=«a%40b.co»&zip=«1»&k=v HTTP/1.1",
    "email=«a%40b.co»&k=v",
    "export EMAIL=«a@b.co»\nLAST_NAME=«van Dyk»\nBACKUP_EMAIL=x\nZIP=\nK=v",
    '[customer]\nid_card = "«1»"\n[other]\nid_card = 2\nzip = «5»',
    '[address]\ncity = "«x»"\nn = «4»\n\n[other]\nk = 1',
    "run --email=«a@b.co» --force",
    "User(lastName=«van Dyk», zip=«1»)",
    'email: str = "«a@b.co»"',
    "Last name: «Li(Lee) Wu»\nemail: «ab(c»\nEMAIL=«{x(1»\nk: v",
    "[user]\n\temail = «a@b.co»\n\tlastName = «smith»",
    "Processing last_name: «Li»",
    'Last name: «"Bob" Smith»',
    "{Email:«a@b.co» Zip:«1»}",
    "手机号: «138 1234 5678» 备注: x",
    "Address:\n«12 Main St»\n",
    "Arguments:\n    email: «a@b.co»\n    score: «myscore»",
    "U(address=«12 Main St», k=1)",
    "EMAIL=«a&b=c;d=e»\nZIP=«1» K=v",
    "Use my name and ZIP: Ann Lee, «78705», Denver.",
    "address: «Acme(unit='7') Ltd»\nscore: «[high] so far»",
    "address = «Acme(UK) Ltd»\nk = 1",
    "record\n    id = 1\n    last_name = «smith»\n",
    "INFO id=1 last_name=«van der Berg» k=2",
    "INFO saved last_name=«Ann Lee» in 3 ms",
    "- ZIP: «32278» (Jacksonville)\n- Address: «I live at the old mill»",
]
MARKUP = [
    '<u><email type="work">«a&amp;b»</email><ns:zip>«1»</ns:zip><emails>x</emails></u>',
    "<email><![CDATA[«a<b»]]></email><zip/><score>\n  «5»\n</score>",
    '<address kind="«home»">\n <city>«x»</city>\n <n v="«1»"/>\n</address><k>v</k>',
    '<user email="«a»" zip=\'«1»\' k="v"/>',
    '<customer idCard="«1»"><idCard>«2»</idCard></customer><o><idCard>3</idCard></o>',
    "<u><email>«a@b»",
    "<u><email>«a@b»</ema",
    "<email>«Ann <a@b.co> <3»</email>",
    "1: <address>\n2:   <city>«x»</city>\n3: </address>",
    "<note>email: «a@b.co»</note>",
]
TABLES = [
    "id,email,k\n1,«a@b.co»,x\n2,,y\n3,«c»,email\n4,«d»,z",
    '\ufeffReport, March\r\n\r\nEMAIL;Last Name\r\n«a»;"«x;\r\n""y""»"\r\n;\r\n\r\n«b»;«z»\r\n',
    "id\tzip\n1\t«2»\n",
    "id|zip\n1|«2»\n",
    '"id","email"\n"1","«a»"\n',
    "id, email\n1, «a@b.co»\n",
    "customer.idCard,other.idCard,address.city\n«1»,2,«x»",
    "```csv\nid,email\n1,«a»\n```\nWell,done",
    "id,email\n1,«a»\n\nThat is all, thanks",
    "id,email\n1,«a»\n\nzip,id\n«5»,2",
    r'{"csv": "id,email\n1,«a»\n2,\"«b,c»\"\n"}',
    "1:zip,id\n2:«123»,4\n",
    "     1\tid\tzip\n     2\t7\t«123»\n",
    "email\n«a@b.co»\n«c@d.co»\n",
    "| id | **Email** |\n|---|:-:|\n| 1 | «a\\|b» |\n| 2 | `«c»` |\n\nText | more",
    "| Field | Value |\n|---|---|\n| Last name | «Li» |\n| Plan | pro |\n| Zip | «1» |",
    "| Email | Plan |\n|---|---|\n| «a» | pro |\n\n| K | V |\n|---|---|\n| 1 | 2 |",
    "+----+-----+\n| id | zip |\n+----+-----+\n| 1  | «2»   |\n+----+-----+",
    "| **Email:** | «a@b.co» |\n| Zip: | «1» |",
    "last_name,note\n«Li», hello there.\n«Wu», fine",
    "email,2023\n«a@b.co»,1\n«c»,2",
    'id,"a\nb",email\n1,2,«a»',
    "id,email\r1,«a»\r2,«b»",
    "@@ -1,2 +1,2 @@\n email,id\n-«a»,1\n+«b»,1",
    "> | id | email |\n> |--|--|\n> | 1 | «a» |",
    "field,value\nlast_name,«Li»\nplan,pro\nzip,«123»",
    "│ id  ┆ zip │\n│ --- ┆ --- │\n│ i64 ┆ str │\n╞═════╪═════╡\n│ 1   ┆ «2»   │",
    "┏━━━━┳━━━━━┓\n┃ id ┃ zip ┃\n┡━━━━╇━━━━━┩\n│ 1  │ «2»   │\n└────┴─────┘",
    "-[ RECORD 1 ]---\nlast_name | «Li»\nplan      | pro\nzip       | «123»",
]
GRIDS = [
    "    last_name  ...  k\nid\n1     «van Dyk»  ...  a\n\n2          «Li»  ...  b\n\n[9 rows x 9 columns]",
    "  last_name\n0   «van Dyk»\n1        «Li»",
    "0     «van Dyk»\n       ...\n9          «Li»\nName: last_name, Length: 10, dtype: object",
    "INSERT INTO t (id, `zip`) VALUES (1, '«2»'), (3, NULL);\nINSERT INTO u (a, b) VALUES (4, 5);",
    '[{"Key": "zip", "Value": "«1»"}] <field name="email">«a»</field> <input name="zip" value="«2»">',
    "ID   LAST NAME   PLAN\n1    «van Dyk»     pro\n2                free\n3    «Li»          pro\nThat is all.",
    "   id last_name plan\n0   1   «van Dyk»  pro\n1   2       NaN  pro\n2   3        «Li»  pro",
    "  id  last_name    plan\n----  -----------  ----\n   1  «张伟明»       pro",
    "id             1\nlast_name     «Li»\nplan         pro",
    "<table><tr><th>id</th><th>Zip</th></tr>\n<tr><td>1</td><td><b>«2&amp;3»</b></td></tr></table>",
    "<table><tr><td>Plan</td><td>pro</td></tr><tr><td>Last name:</td><td>«Li»</td></tr></table>",
    "<table><tr><th>id</th><th>zip</th></tr><tr><td>1</td><td>«123»",
    '{"values": [["id", "zip", "k"], [1, «123», "a"], [2, "«4»", "b"]], "k": [1, 2]}',
    '{"columns": ["id", "email"], "index": [0], "data": [[1, "«a»"]]}',
]
PRINTED_BY_PROGRAMS = [
    '{"values": [["Report"], [], ["Last Name", "plan"], ["«Li»", "pro"]]}',
    '[["last_name", "userId"], ["«Li»", "a"]]',
    "Columns: ['id', 'last_name']\nRows: [(1, '«Li»')]",
    "[Customer(id_card='«1»'), Other(id_card='2')] id_card='3'",
    "customer[id_card]=«1»&other[id_card]=2&a%5Bk%5D=3&customer%5Bid_card%5D=«4»",
    "Got:\n\n  last_name  \n-------------\n «van Dyk»\n «Li»\n(2 rows)",
    "           n\nlast_name   \n«van Dyk»    3\n«Li»         4\n\nDone",
    "zip\t«123»\nlast_name\t«Li»",
    "<li>Last name: <b>«Li»</b></li>\n*Zip:* «123»",
    '{"name": "email", "zip": "«1»", "value": ["«a»"]} <f name="email" zip="«2»">«b»</f>',
    "$ cat q | psql\n last_name | id\n---+---\n «Li» | 1",
    "<User id=3 last_name='«Li»' zip=«123»>",
    "#<User id: 1, zip: «123»>, <U email=«a@b.co»>",
    "User { LastName = «van Dyk», Zip = «123», K = 1 }",
    "Array\n(\n    [id] => 1\n    [last_name] => «van Dyk»\n    [address] => Array\n)",
    "id last_name  k\n-- ---------- -\n 1 «van Dyk»    a\n 2            b\n\n(2 rows affected)",
    "│  id   │ last_name │\n│ int32 │  varchar  │\n├───────┼───────────┤\n│ 1 │ «Double» │",
    "+---+---+\n| Field | Value |\n+---+---+\n| last_name | «Li» |\n| k | v |\n| zip | «a» |\n+---+---+",
    "COPY public.t (id, zip, email) FROM stdin;\n1\t«2»\t«a»\n2\t\\N\t«b»\n\\.\n",
    "users[2]{id,lastName}:\n  1,«Li»\n  2,«Wu»",
    "UPDATE t SET zip = «123» WHERE last_name LIKE '«Li%»' AND score = «5» OR zip IN ('«1»', '«2»')",
    "[SQL: INSERT INTO t (id, zip) VALUES (?, ?)]\n[parameters: (1, '«123»')]",
    'INSERT INTO "t" ("email", "zip") VALUES ($1, $2)  [["email", "«a@b.co»"], ["zip", «123»]]',
    '{"columns":[{"name":"id","type":"int"},{"name":"zip","type":"text"}],"rows":[[1,"«2»"]]}',
    '[{"name":"zip","value":"«1»"},{"name":"email","type":"text","value":"«a»"}]',
    '[{"value":"«1»","name":"zip"},{"key":"email","value":{"stringValue":"«a»"}}]',
    '<input name="zip" class="x" required value="«1»"><textarea name="address" rows="2">«a\nb»</textarea>',
    "<dt>Last name</dt>\n<dd>«Li»</dd><key>zip</key><string>«1»</string>",
    '<span class="a">Last name:</span> <span class="b">«Li»</span>',
    '- textbox "Last name" [ref=e12]: «van Dyk»\n- button "Save"',
    'Content-Disposition: form-data; name="zip"\r\n\r\n«123»\r\n--b--',
    "u[last_name]=«van+Dyk»&u[zip]=«1»",
    "/x?u%5Bzip%5D=«1»&k=v",
    'add --last-name "«van Dyk»" --zip «123» --email EMAIL',
    "EMAIL;TYPE=work,pref:«a»\r\nADDRESS;CHARSET=UTF-8:«;;12 Elm St;Leeds»\r\n",
    '\x1b[34m"lastName"\x1b[0m: \x1b[32m"«Li»"\x1b[0m',
    "zip\n  Field required [type=missing, input_value={'id': 1, 'notes': 'hello«...me': 'van Dyk-Okafor J»'}, input_type=dict]",
    "k\n  Field required [type=missing, input_value={'id': 1, 'notes': 'hello«...eet, Leeds LS1 4AB, UK»'}, input_type=dict]",
    "k\n  Field required [type=missing, input_value={'id': 1, 'notes': 'hello...tus': 'pending reviews'}, input_type=dict]",
]
ROWS_AND_BLOCKS = [
    "id，lastName，手机号\n1，«张三»，«138»\n2，«李四»，«139»\n好的，收到，谢谢。",
    "zip；k\n«123»；a",
    '{"rows": [[1, "«a»"], [2, "«email»"]], "n": 2, "columns": ["id", "email"]}',
    '[{"rows":[[«1»]],"columns":["zip"]},{"rows":[[2,«3»]],"fields":[{"name":"k"},{"name":"zip"}]}]',
    '[{"rows": [[1, 2]]}, {"columns": ["zip", "k"]}]',
    '{"meta": [{"name": "zip", "type": "String"}], "data": [["«1»"]]}',
    '[["email", "Age"], ["«a@b.co»", 2]] [["address", "Q1"], ["«Elm St»", 2]]',
    '[["email", "«a@b.co»"], ["Content-Type", "x"]]',
    "   ┌─id─┬─last_name─┐\n1. │  1 │ «van Dyk»   │\n2. │  2 │ «Li»        │\n   └────┴───────────┘",
    "┌─zip─┬─n─┐\n│ «123» │ 1 │\n└─────┴───┘",
    "| id | last_name |\n|---|---|\n| 1 | «Li» |\n| 2 | «DATE» |",
    'id: 1\naddress {\n  city: "«Oslo»"\n  geo {\n    n: «4»\n  }\n}\nk: 2',
    'array(3) {\n  ["last_name"]=>\n  string(2) "«Li»"\n  ["zip"]=>\n  int(«123»)\n  ["email"]=>\n  NULL\n}',
    '  ["address":protected]=>\n  array(1) {\n    ["k"]=>\n    string(3) "«a"b»"\n  }\n  ["k"]=>\n  int(1)',
    'customer {\n  id_card: "«1»"\n}\nk {\n  id_card: "2"\n}',
    '[{"op": "add", "path": "/email", "value": "«a»"}, {"path": "/customer/0/idCard", "value": «1»}]',
    '[{"path": "/email/x", "value": "«a»"}, {"path": "/k", "value": 1}, {"/email": {"get": "x"}}]',
    "d=%7B%22email%22%3A+%22«a%40b.co»%22%2C%22zip%22%3A«1»%2C%22k%22%3A2%7D&zip=«3»&k=4",
    '{"url": "/x?q=%7B%22lastName%22:%22«%E6%9D%8E%20Li»%22%7D", "zip": "«1»"}',
    "<dt>Address</dt><dd>«12 Elm St»<br>«Leeds»<br/>\n «UK» </dd><dd>x</dd>",
    "<td><b>Address:</b> «12 Elm St»<br>«Leeds»<br>Plan: pro</td><p>Zip: «123»<br>Thanks</p>",
    '<tr><th>Address</th><td>«a»<br>«b»</td></tr><p name="address">«c»<br>«d»</p>',
    "SELECT 1 where zip in («123», «456») and email in (select e from t)",
    "INFO api.find(last_name=«ann», k=1)\nemail = «@ann»",
    "User(lastName=«ann», k=1)\nbob = 1",
    'run `add --zip «123»`; add --zip «4»; {"a": "add --zip «5»", "b": "my zip is «12345»"}',
    r"""["input_value={'id': 1, 'notes': 'hello«...eet, O'Leeds LS1 4AB»\"}, input_type=dict]"]""",
]
WRITTEN_BY_PEOPLE = [
    "My last name is «Ján M. van Novák», Apt 4. Her last name is «Żak» I think",
    "手机号是«13812345678»能查吗，我的手机号是«一三八»请查询",
    "my last name is «Li» Zip: «123»",
    "Last name (legal): «Li»\nZip......: «123»",
    "id,Score (%),Last name*\n1,«87»,«Li»",
    '{"Score (%)": «87», "k (score)": 1}',
    "Address:\n«12 Elm St\nLeeds LS1 4AB»\n\nThanks",
    "My last name is «O'Neil» and the zip is «12345». My address is «12 Elm St, Leeds».",
    "【手机号】«138»【备注】无",
    "手\u3000机\u3000号：«138»\u3000\u3000性\u3000别：男",
    "我的手机号是«一三八»，他手机号为«13812345678»。",
]
NOT_DATA = [
    "请提供城市，手机号\n好的，稍等\n\n城市，手机号\n都要填，不能为空。",
    "手机号为11位数字，我的手机号是多少",
    "if zip in ('a', 'b'):\n    run(f'x --zip 2>&1 --email \"{e}\"')",
    "WHERE email LIKE '%s' AND zip = @code",
    "User(last_name=email)",
    "def f(a, given: str = ''):\n    for k, code in rows:\n        U(last_name=given, zip=code)",
    "city = ask()\nu = User(address=city)",
    "zip (int): Postal code\nemail (Optional[str]): Where to write",
    "address {\n  color: red;\n}",
    '[{"label": "Email", "value": "email"}] [["zip", "ASC"]]',
    '<label>Email</label><div class="form-help">We never share it</div>',
    "input_value=[1, 2, 3, 4, 5, 6, 7, 8,...5, 16, 17, 18, 19, 20], input_type=list]",
    "The zip is required, my email is wrong, and a score is 5 at most. 手机号是必填项",
    "SELECT id, last_name, zip\nFROM users u, orders o, items i",
    "SELECT 1 WHERE zip = ? AND email = lower(email) AND score = $1 AND address = :a",
    "  Column | Type | Null\n---+---+---\n id | integer | no\n zip | character varying(8) |\n k | text |",
    "+---+---+\n| Field | Type |\n+---+---+\n| zip | varchar(8) |\n| k | int(11) |\n+---+---+",
    "type U {\n  score: Float\n  email: String @unique\n}\nstruct U { zip: u64, k: Vec<Address>, n: u8 }",
    "const u = { lastName: `${a} ${b}`, email: req.body.mail, zip: row[3], score: base * 2 };",
    "u := User{LastName: name, Zip: in.Code}\nUser.where(email: params[:email])",
    '<label>Email</label><input name="email"><span>Zip</span><span>Help</span>',
    '- name: "email"\n  type: text\n- name: "k"\n  value: "v"',
    "Commands:\n  list     List all\n  address  Show an address\n",
    "INSERT INTO t (email, zip) VALUES (?, :zip), (%s, $2)",
    "def find(self, email: Address, zip: Code | None):\n    pass",
    "class U(Base):\n    id: int\n    email: Address\n",
    "if kind == 'email':\n    send(a)",
    "    import email\n    import select\n",
    "email     object\nzip        int64",
    '[["email", "zip"], []]',
    "Please give me your email: I need it to find the order.",
    "Could you provide your zip:\n\nOnce I have it, we can go on.",
    "I need your name, email, and zip.\nThen, if all is well, we go on.",
    "Send your last name, email, zip\nand we will reply.",
    '{"properties": {"email": {"type": "string", "description": "An email"}}}',
    '{\n "required": [\n  "email",\n  "zip"\n ],\n "k": ["email", "zip"]\n}',
    "properties:\n  email:\n    type: string\n    format: email",
    "class U:\n    email: str\n    zip: Optional[int] = None\n    score: int = 0",
    'email = request.form["email"]\nzip = get_zip(user)\nself.email = value',
    "send(email=email, zip=user.zip)\nif email == other:\n    pass\nif email:\n    go()",
    "email = models.EmailField(max_length=200)",
    'def f(a, email, b):\n    g(a, b, c)\nprint(f"email: {email}")',
    '{"email": email, "zip": row["zip"]}',
    "Args:\n    email: The address to write to.\n    zip: Its code.",
    "usage: tool <email> [options]\nmore text",
    "interface U { email: string; zip?: number }",
    "| Name | Type | Notes |\n|---|---|---|\n| email | string | x |\n| zip | int | y |",
    f"Write to {TOKEN} today",
    "ZIP: I’m not sure which one I used.",
    "def f(a, email=None,\n      zip=None):\n    d[email] = 1\n    x = d[zip]\n    y = z",
    "def f():\n    email = other\n    zip = a + b\n    g(email=new_email)",
    "## Email\n\nWe answer within a day.",
]
CASES = LITERALS + PAIRS + MARKUP + TABLES + GRIDS + NOT_DATA
CASES += PRINTED_BY_PROGRAMS + ROWS_AND_BLOCKS + WRITTEN_BY_PEOPLE


def marked(text):
    return splice(text, [(v.start, v.end, f"«{text[v.start : v.end]}»") for v in FINDER.find(text)])


def replaced(text, stand_in):
    return splice(text, [(v.start, v.end, v.quote + stand_in + v.quote) for v in FINDER.find(text)])


@pytest.mark.parametrize("case", CASES)
def test_reports_exactly_the_values(case):
    assert marked(re.sub("[«»]", "", case)) == case


@pytest.mark.parametrize("stand_in", [TOKEN, "[hidden]", "[mobile number]", "138****1234"])
def test_replacing_twice_equals_replacing_once(stand_in):
    once = [replaced(re.sub("[«»]", "", case), stand_in) for case in CASES]
    assert [text for text in once if replaced(text, stand_in) != text] == []


@pytest.mark.parametrize(
    ("text", "value", "literal", "quote"),
    [
        ('{"score": 1.10}', "1.10", True, '"'),
        ("{'score': True}", "true", True, "'"),
        ("score=87 k='v'", "87", True, "'"),
        ("score: 87", "87", False, ""),
        (json.dumps(json.dumps({"score": 1})), "1", True, '\\"'),
        (json.dumps(json.dumps(json.dumps({"score": 1}))), "1", True, '\\\\\\"'),
        (json.dumps(json.dumps({"email": 'é"😀\ud800'})), 'é"😀\ud800', False, ""),
        ('<u email="a&amp;b"/>', "a&b", False, ""),
        ('k,email\n1,"a""b"', 'a"b', False, ""),
        ("/?email=a%40b.co", "a@b.co", False, ""),
        ("q=%7B%22email%22%3A%22%C3%A9+b%22%7D", "é b", False, ""),
        ("q=%7B%22zip%22%3A1%7D", "1", True, "%22"),
        ("email: 'O''Neil'", "O'Neil", False, ""),
    ],
)
def test_meaning_and_quote(text, value, literal, quote):
    assert [(v.value, v.literal, v.quote) for v in FINDER.find(text)] == [(value, literal, quote)]


def test_most_specific_pattern_wins():
    finder = FieldFinder({"email": "any", "*.email": "nested", "customer.email": "own", "u": "u"})
    assert finder.class_of(("E-Mail",)) == "any"
    assert finder.class_of(("x", "email")) == "nested"
    assert finder.class_of(("x", "Customer", "email")) == "own"
    assert finder.class_of(("email", "x")) is None
    assert finder.class_of(()) is None
    assert [v.cls for v in finder.find('{"email": "a"}', ("customer",))] == ["own"]
    assert [v.cls for v in finder.find('{"u": {"email": "a", "k": 1}}')] == ["nested", "u"]


def test_a_declared_name_still_names_a_value():
    finder = FieldFinder({"name": "name", "zip": "zip"})
    text = '{"name": "zip", "value": "1"} {"columns": [{"name": "zip"}], "rows": [["2"]]}'
    assert [found.value for found in finder.find(text) if found.cls == "zip"] == ["1", "2"]


def test_no_fields():
    assert FieldFinder({}).find('{"email": "a"}') == []


def test_bare_numbers():
    text = 'call 5 or (6) {"a": 1, "b": ["2", 3.5], "c": "{\\"d\\": 4}"} R(k=[7])'
    found = [(text[start:end], quote) for start, end, quote in bare_numbers(text)]
    assert found == [("1", '"'), ("3.5", '"'), ("4", '\\"'), ("7", "'")]


@pytest.mark.parametrize(
    "text",
    [
        ' {"a": {"b": [1, null, ""]}, "c": "x"}\n',
        "{'a': {'b': (1,)}, 'c': 'x'}",
        "R(a=A(b=[1], n=None), c='x')",
        "a=A(b=[1]) c='x'",
    ],
)
def test_leaves(text):
    assert [(path, v.value) for path, v in leaves(text)] == [(("a", "b"), "1"), (("c",), "x")]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "hello",
        '{"a": 1} x',
        '{"a": 1',
        '{"a": "x',
        '{"a": x}',
        "[1}",
        '{"a": 1}{"b": 2}',
        "a: 1",
    ],
)
def test_leaves_of_anything_else(text):
    assert leaves(text) is None


@pytest.mark.parametrize(
    "unit",
    [
        "email  a\n",
        "<td>email</td>",
        '["email", "a"], ',
        "[",
        '"',
        "\\",
        "email:",
        '"email": {',
        "<email>",
        "email,",
        "email:\n ",
        "'email ",
        "my zip is A",
        "手机号是",
        '{"name": "zip", "k": 1, "value": ',
        '"name": "zip", ',
        '"columns": [{"name": "zip"}, ',
        "| zip | a |\n",
        "input_value={aaaaaa...aaaaaaaaaaaaaaaa, input_type=",
        '"columns": ["zip"], ',
        "%22zip%22&",
        '["zip"]=>\nstring(1) "a',
    ],
)
def test_awkward_text_ends(unit):
    text = "address: " + unit * 20_000 + ' "idCard": 1'
    spans = [(v.start, v.end) for v in FINDER.find(text)]
    assert all(a[1] <= b[0] for a, b in pairwise(spans))

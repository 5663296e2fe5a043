import subprocess
import sys

import pytest

from gateway.finding.ordinary import is_ordinary

ORDINARY = """Do not|never give|Order Status|order_id|orderId|created_at|2024-05-03|3 May 1984|White
May 3rd, 1984|03/05/1984|1984年5月3日|订单状态|订单|高质量|注文状況|get_user_details|ORDER_ID|apiURL
timestamp|don't|address2|42|10000|You are a helpful assistant.|will call|max_price|Bestellung
número de pedido|статус заказа|content-type|The|Customer Service|Do Not|refund|N/A"""
DISTINCTIVE = """Maria Gonzalez|Grace Hill|12 Elm Street|alice@example.com|crm-7Hq2Lx|12345678|王小明
张伟|欧阳娜娜|田中太郎|maria_gonzalez_4821|maria_gonzalez|MARIA GONZALEZ|Gonzalez|Okafor|Иван Петров
+1 415 555 0132|123-45-6789|xKqPzLmWv|db.corp.internal|Hauptstraße 12|北京市朝阳区建国路88号|Mark Brown
summer2024|Jürgen Müller|John Smith|Gonzalez, Maria"""


def cases(text):
    return text.replace("\n", "|").split("|")


@pytest.mark.parametrize("text", cases(ORDINARY))
def test_words_identifiers_and_dates_are_ordinary(text):
    assert is_ordinary(text)


@pytest.mark.parametrize("text", cases(DISTINCTIVE))
def test_what_points_at_somebody_is_not(text):
    assert not is_ordinary(text)


def test_addresses_keys_and_numbers_load_no_list():
    program = (
        "import sys; from gateway.finding.ordinary import is_ordinary;"
        "[is_ordinary(text) for text in ('a@example.com', 'crm-7Hq2Lx', '12345678', '2024-05-03')];"
        "assert 'faker' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)

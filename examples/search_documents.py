"""Index a file in one session, and find it from another. The provider sees none of its values.

pip install openai
"""

import os
import time

from openai import OpenAI

BASE_URL = os.environ.get("OPENAI_BASE_URL", "http://127.0.0.1:8787/v1")
DOCUMENTS = {
    "renewal.md": "Contract: KX-4471-902\nEmail: alice@example.com\nRenews in March.",
    "notice.md": "Contract: PL-8820-113\nEmail: bob@example.com\nEnds in June, by their choice.",
}


def in_session(name: str) -> OpenAI:
    return OpenAI(base_url=BASE_URL, default_headers={"X-Gateway-Session": name})


def main() -> None:
    with in_session("indexing") as client:
        files = [
            client.files.create(file=(name, text.encode()), purpose="assistants")
            for name, text in DOCUMENTS.items()
        ]
        store = client.vector_stores.create(name="contracts", file_ids=[file.id for file in files])
        while store.status == "in_progress":
            time.sleep(1)
            store = client.vector_stores.retrieve(store.id)

    # This session has never been told that the number is a contract's. The index has.
    with in_session("conversation-42") as client:
        found = client.vector_stores.search(store.id, query="KX-4471-902", max_num_results=1)
        for result in found.data:
            print(result.content[0].text)


if __name__ == "__main__":
    main()

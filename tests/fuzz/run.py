"""Fuzzes one parser: `python -m tests.fuzz.run sse|fields|exact_json FOLDER [libFuzzer flags]`.

Needs `pip install atheris`. FOLDER keeps the corpus, and any input that breaks a property.
"""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["gateway"]):
    from tests.fuzz import properties


def main(name, folder, *flags):
    target = getattr(properties, name)
    corpus = Path(folder, name)
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(properties.SEEDS[target]):
        (corpus / f"seed-{number}").write_bytes(seed)
    defaults = ["-max_total_time=600", "-max_len=600", "-timeout=20", f"-artifact_prefix={corpus}-"]
    atheris.Setup([sys.argv[0], str(corpus), *defaults, *flags], target)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])

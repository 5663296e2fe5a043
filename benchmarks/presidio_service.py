"""Presidio's analyzer and anonymizer behind the two routes that LiteLLM calls.

It runs in the peer's own environment: presidio_service.py PORT COMMAND... The command is started
as a child, so that the two are measured and stopped together.
"""

import json
import subprocess
import sys

import tldextract
from aiohttp import web
from presidio_analyzer import AnalyzerEngine
from presidio_anonymizer import AnonymizerEngine, RecognizerResult

# Otherwise Presidio's email recognizer downloads the list of public suffixes.
tldextract.extract = tldextract.TLDExtract(suffix_list_urls=())
analyzer, anonymizer = AnalyzerEngine(), AnonymizerEngine()


async def analyze(request: web.Request) -> web.Response:
    asked = await request.json()
    found = analyzer.analyze(asked["text"], asked["language"], asked.get("entities"))
    return web.json_response([each.to_dict() for each in found])


async def anonymize(request: web.Request) -> web.Response:
    asked = await request.json()
    found = [RecognizerResult.from_json(each) for each in asked["analyzer_results"]]
    return web.json_response(json.loads(anonymizer.anonymize(asked["text"], found).to_json()))


if __name__ == "__main__":
    app = web.Application(client_max_size=2**24)
    app.add_routes([web.post("/analyze", analyze), web.post("/anonymize", anonymize)])
    with subprocess.Popen(sys.argv[2:]) as child:
        try:
            web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), access_log=None)
        finally:
            child.terminate()

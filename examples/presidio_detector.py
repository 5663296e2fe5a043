"""A Presidio analyzer as one of the gateway's detectors. See presidio_detector.yaml.

pip install presidio-analyzer && python -m spacy download en_core_web_sm
echo 'My NHS number is 401 023 2137' | gateway preview --policy examples/presidio_detector.yaml
"""

from presidio_analyzer import AnalyzerEngine
from presidio_analyzer.nlp_engine import SpacyNlpEngine

CLASS_BY_ENTITY = {"UK_NHS": "health_id", "MEDICAL_LICENSE": "health_id", "NRP": "affiliation"}

# This runs once for each process, and does not count towards the detector's `seconds`.
models = [{"lang_code": "en", "model_name": "en_core_web_sm"}]
analyzer = AnalyzerEngine(nlp_engine=SpacyNlpEngine(models=models))


def find(text):
    results = analyzer.analyze(text, "en", entities=list(CLASS_BY_ENTITY), score_threshold=0.5)
    return [(found.start, found.end, CLASS_BY_ENTITY[found.entity_type]) for found in results]

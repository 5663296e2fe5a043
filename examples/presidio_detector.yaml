detectors:
  presidio:
    function: presidio_detector.py:find
    classes: [health_id, affiliation]

classes:
  health_id: {mode: token}
  affiliation: {mode: hint}

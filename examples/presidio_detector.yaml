detectors:
  presidio: {function: 'presidio_detector.py:find', seconds: 10}

classes:
  health_id: {mode: token}
  affiliation: {mode: hint}

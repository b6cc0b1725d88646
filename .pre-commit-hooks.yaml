- id: tl-analyze
  name: tl-analyze check
  description: Finds mistakes in TileLang kernels. It uses the tl-analyze on PATH.
  entry: tl-analyze check --no-ptxas --allow-empty
  language: system
  types: [python]
  # It works on several files at once by itself.
  require_serial: true

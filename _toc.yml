# Each `file` is the name of a chapter in notebooks/ or of a page in book/.
format: jb-book
root: index
title: Overview
parts:
  - caption: Vitale & Zanolin
    chapters:
      - file: error_tables
      - file: error_maps
      - file: inspiral_and_merger
      - file: heavy_binaries
      - file: derivatives
  - caption: Rodriguez et al.
    chapters:
      - file: population
      - file: suspects
      - file: few_parameters
      - file: sampler_checks
      - file: cramer_rao
  - caption: The papers, explained
    chapters:
      - file: cutoff
      - file: better_forecasts
      - file: estimator
      - file: explorer
  - caption: Today's sources
    chapters:
      - file: papers_today
      - file: next_detectors
      - file: real_events
  - caption: Your own work
    chapters:
      - file: your_source
      - file: your_catalogue
      - file: your_waveform
  - caption: How it works
    chapters:
      - file: fast_likelihood
      - file: sampler_method
      - file: square_root_inverse
      - file: corrected_method
      - file: harmonics
  - caption: Reference
    chapters:
      - file: scorecard
      - file: misprints
      - file: paper_index
      - file: conventions
      - file: waveforms
      - file: detectors
      - file: rerun
      - file: formats
      - file: cluster
      - file: performance
      - file: api
      - file: notebook_imports
      - file: provenance
      - file: bibliography

title: Trusting the Fisher matrix
author: the gwlib developers
copyright: "2027"
# Where the source is, as https://HOST/OWNER/NAME. The publishing workflow fills this in.
repository_url: ""
only_build_toc_files: true
exclude_patterns: [".*", "**/.*"]

# papermill executes the notebooks: Jupyter Book's cache cannot see a change in gwlib.
execute:
  execute_notebooks: "off"

bibtex_bibfiles: [references.bib]

parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath, substitution]

latex:
  use_jupyterbook_latex: false # it would switch figure numbers back on

sphinx:
  config:
    # The whole list, to leave out Jupyter Book's Thebe, whose script is unused and throws.
    extensions:
      - gwlib.publish.signatures
      - jupyter_book
      - myst_nb
      - sphinx-mathjax-offline
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_design
      - sphinx_external_toc
      - sphinxcontrib.bibtex
    mathjax3_config:
      chtml: {matchFontHeight: false, scale: 1.08}
    autodoc_typehints: none # NumPy's aliases expand to a page each
    napoleon_use_ivar: true
    napoleon_attr_annotations: false
    default_role: literal
    bibtex_reference_style: author_year
    bibtex_default_style: plain
    myst_heading_anchors: 3
    numfig: false # figures keep the papers' own numbers
    html_copy_source: false
    html_use_index: false
    templates_path: [_templates]
    html_context:
      default_mode: auto # light or dark, as the reader's system is
    copybutton_prompt_text: ">>> |[.]{3} " # where there are prompts, copy only what follows them
    copybutton_prompt_is_regexp: true
    html_theme_options:
      navbar_persistent: [] # otherwise there are two search boxes and the phone menu is dead
      use_download_button: false
      use_fullscreen_button: false
      home_page_in_toc: true

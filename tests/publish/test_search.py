from gwlib.publish.search import extract_sections

PAGE = r"""<nav>Menu</nav><article class="bd-article"><section id="top">
<h1>Title<a class="headerlink">#</a></h1><p>One</p><p>two</p>
<table><tr><td><code>f_low</code></td></tr></table>
<div class="cell"><details>folded</details></div>
<section id="inner"><h2>Inner</h2>
<span class="math">\(\sigma_{\rm m}\)</span> and <span class="math">\(\frac{a}{b}\)</span>
<dl class="py"><dt id="gwlib.f"><span class="sig-name">f</span>(x)</dt><dd>Does.</dd></dl>
</section></section></article>"""


def test_each_section_has_its_own_prose_and_no_folded_code():
    assert [tuple(section.values()) for section in extract_sections(PAGE.encode())] == [
        ("top", "Title", "One two f_low", "f_low"),
        ("inner", "Inner", "σ_m and …", ""),
        ("gwlib.f", "f", "f(x) Does.", ""),
    ]

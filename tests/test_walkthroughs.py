from walkthroughs import ROOT, check_page


def test_finding_faces(tmp_path):
    check_page(ROOT / "docs" / "faces.md", tmp_path)

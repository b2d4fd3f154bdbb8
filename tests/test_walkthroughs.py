from walkthroughs import ROOT, check_page


def test_finding_faces(tmp_path):
    check_page(ROOT / "docs" / "faces.md", tmp_path)


def test_training_on_your_own_object(tmp_path):
    check_page(ROOT / "docs" / "training.md", tmp_path, varying=r"[\d.,]+ (s\n|ms)")

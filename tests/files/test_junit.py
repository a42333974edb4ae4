from xml.etree import ElementTree

from codeguard._files.junit import Result, write_junit


def test_junit_holds_any_text(tmp_path):
    write_junit(tmp_path / "j.xml", "s", [Result("a\x1b\ud800<&", "skipped", "]]>")], [("seed", "7")])
    assert ElementTree.parse(tmp_path / "j.xml").find(".//property").attrib == {"name": "seed", "value": "7"}
    assert ElementTree.parse(tmp_path / "j.xml").find(".//testcase").get("name") == "a\\u001b\\ud800<&"

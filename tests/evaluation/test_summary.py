from tests.evaluation.support import generate_topic_texts, write_text_table
from tests.support import run_spamnb


def test_terminal_output_for_77_classes_is_bounded_and_sorted(tmp_path):
    source = write_text_table(
        tmp_path / "t.csv", *generate_topic_texts([f"intent_{n}" for n in range(77)])
    )
    output = run_spamnb("evaluate", source.name, "--algorithm", "multinomial", cwd=tmp_path).stdout
    lines = output.decode().splitlines()
    assert lines[0].startswith("616 messages in 77 classes")
    assert max(map(len, lines)) <= 100 and len(lines) < 135
    start = lines.index("  by class, the weakest first") + 2
    scores = [float(line.split()[-1].rstrip("%")) for line in lines[start : start + 77]]
    assert scores == sorted(scores) and scores[0] < scores[-1]
    assert "  commonest confusions" in lines and "macro-F1" in lines[-2]

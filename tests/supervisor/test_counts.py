import pytest

from factory.runs.supervisor.counts import Tally

CARGO = "test result: ok. {} passed; 0 failed; {} ignored; 0 measured; 0 filtered out; finished in 0.00s\n"
RULE = "-" * 70
OUTPUTS = [
    ("======== 1 failed, 3 passed, 2 skipped, 1 warning in 65.12s (0:01:05) ========", 4),
    ("\x1b[32m\x1b[1m500 passed\x1b[0m\x1b[32m in 0.60s\x1b[0m\r\n", 500),
    ("no tests ran in 0.01s", 0),
    ("41 skipped, 2 deselected in 0.20s", 0),
    ("12 tests collected in 0.01s", 0),
    (f"..s\n{RULE}\nRan 3 tests in 0.001s\n\nOK (skipped=1)", 2),
    (f"ss\n{RULE}\nRan 2 tests in 0.001s\n\nOK (skipped=2)", 0),
    (f"s.\n{RULE}\nRan 1 test in 0.001s\n\nOK (skipped=1)", None),
    ("Ran 0 tests in 0.000s\n\nOK", 0),
    ("?   \tshop/cmd\t[no test files]\nok  \tshop/cart\t0.002s", None),
    ("?   \tshop/cmd\t[no test files]\nok  \tshop/cart\t0.002s [no tests to run]", 0),
    ("--- PASS: TestA (0.00s)\n    --- PASS: TestA/b (0.00s)\n--- SKIP: TestC (0.00s)\nok  \tshop\t0.1s", 1),
    ("--- SKIP: TestC (0.00s)\nPASS\nok  \tshop\t0.1s", 0),
    (CARGO.format(4, 0) + "   Doc-tests shop\n" + CARGO.format(0, 0), 4),
    (CARGO.format(0, 2) + CARGO.format(0, 0), 0),
    ("Test Suites: 2 passed, 2 total\nTests:       1 failed, 2 skipped, 3 passed, 6 total", 4),
    ("Tests:       2 skipped, 2 total", 0),
    ("No tests found, exiting with code 0", 0),
    (" Test Files  1 passed (1)\n      Tests  2 passed | 1 skipped (3)", 2),
    ("No test files found, exiting with code 0", 0),
    ("  3 passing (5ms)\n  1 pending\n  1 failing", 4),
    ("  0 passing (0ms)\n  2 pending", 0),
    ("ok 1 a\nok 2 b\n\n1..2\n# tests 2\n# pass  2\n\n# ok", 2),
    ("1..3\nok 1 a\nnot ok 2 b\nok 3 c # skip not here", 2),
    ("1..0 # SKIP nothing to do", 0),
    ("\u2139 tests 3\n\u2139 pass 0\n\u2139 fail 0\n\u2139 skipped 3", 0),
    ("3 passed in 0.1s\n  2 passing (1ms)\nno tests ran in 0.01s", 5),
    ("cc -o shop shop.c\nok 200 requests\n0 errors", None),
    ("", None),
]


@pytest.mark.parametrize("chunk", [1000, 90])
@pytest.mark.parametrize(("output", "count"), OUTPUTS)
def test_the_count_is_what_the_runners_say_they_ran(output, count, chunk):
    tally, data = Tally(), output.encode()
    for start in range(0, len(data), chunk):
        tally.feed(data[start : start + chunk])
    assert tally.total() == count

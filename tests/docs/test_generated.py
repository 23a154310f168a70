from scripts.provider_table import PAGE, with_table


def test_the_provider_table_is_current():
    page = PAGE.read_text("utf-8")
    assert page == with_table(page), "Run `python -m scripts.provider_table`."

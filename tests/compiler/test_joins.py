def joins(workspace, table):
    return [line for line in workspace.text("tables", table).splitlines() if " = " in line]


def test_years_are_no_join_key_but_ids_that_look_like_years_are(compiled):
    years = range(2001, 2013)
    workspace = compiled(
        {
            "rain.csv": "year,season,mm\n" + "".join(f"{at},{at}-{at - 1999:02},5\n" for at in years),
            "goals.csv": "year,season,team,shop_id\n"
            + "".join(f"{at},{at}-{at - 1999:02},{team},{at}\n" for at in years for team in "ab"),
            "shops.csv": "shop_id,town\n" + "".join(f"{at},Leeds\n" for at in years),
        }
    )
    assert joins(workspace, "goals") == ["shop_id = shops(shop_id)"]


def test_among_many_tables_with_the_same_ids_the_named_one_is_the_parent(compiled):
    names = [f"{first}{second}x" for first in "bcdfg" for second in "klmnprst"]
    ids = "".join(f"{at},a\n" for at in range(1, 9))
    files = {f"{name}.csv": f"id,{name}_kind\n{ids}" for name in [*names, "zebras"]}
    workspace = compiled(files | {"arrivals.csv": f"zebra_id,gate\n{ids}{ids}"})
    assert joins(workspace, "arrivals") == ["zebra_id = zebras(id)"]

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

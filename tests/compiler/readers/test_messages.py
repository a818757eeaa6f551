from email.message import EmailMessage


def message(body, **content):
    mail = EmailMessage()
    mail["From"] = '"Müller, Zoë" <zoe@example.com>'
    mail["To"] = "a@example.com, B <b@example.com>"
    mail["Subject"] = "Größe"
    mail["Date"] = "Wed, 31 Jan 2024 09:30:00 +0100"
    mail.set_content(body, **content)
    return mail


def test_a_mailbox_is_a_table_of_decoded_messages(read, records):
    first = message("Schön.\n>From here on", charset="latin-1", cte="quoted-printable")
    first.add_alternative("<p>the same</p>", subtype="html")
    second = message("<p>Only <b>HTML</b></p>", subtype="html", cte="base64")
    second.add_attachment(b"item,count\na,1\n", "text", "csv", filename="stock.csv")
    data = b"".join(b"From x Wed Jan 31 09:30:00 2024\n" + bytes(mail) + b"\n" for mail in (first, second))
    table, attached = read("box.mbox", data).tables
    one, two = records(table)
    assert (one["sent"], one["utc_offset"], one["subject"]) == ("2024-01-31 09:30:00", "+01:00", "Größe")
    assert (one["sender"], one["sender_name"]) == ("zoe@example.com", "Müller, Zoë")
    assert one["recipients"] == "a@example.com, b@example.com"
    assert (one["body"], two["body"], two["attachments"]) == (
        "Schön.\nFrom here on",
        "Only HTML",
        "stock.csv",
    )
    assert (attached.member, attached.rows) == ("message 2/stock.csv", [("a", 1)])


def test_a_single_message_is_also_a_passage(read):
    assert read("t.eml", bytes(message("Hello"))).passages[0].text.endswith("Subject: Größe\n\nHello")


def calendar(*events):
    inside = "".join(f"BEGIN:VEVENT\n{event}\nEND:VEVENT\n" for event in events)
    return f"BEGIN:VCALENDAR\nVERSION:2.0\n{inside}END:VCALENDAR\n".replace("\n", "\r\n")


def test_a_repeating_event_has_a_row_for_each_occurrence(read, records):
    zone = "TZID=Europe/Berlin"
    weekly = (
        f"UID:1\nSUMMARY:Stand\n -up\nDTSTART;{zone}:20240318T090000\nDURATION:PT30M\n"
        f"RRULE:FREQ=WEEKLY;UNTIL=20240408T070000Z\nEXDATE;{zone}:20240325T090000\nATTENDEE:mailto:a@example.com"
    )
    moved = f"UID:1\nSUMMARY:Moved\nRECURRENCE-ID:20240401T070000Z\nDTSTART;{zone}:20240402T100000"
    holiday = "UID:2\nSUMMARY:Off\nDTSTART;VALUE=DATE:20240501\nDTEND;VALUE=DATE:20240502"
    [table] = read("t.ics", calendar(weekly, moved, holiday)).tables
    assert [row[:4] for row in table.rows] == [
        ("2024-03-18 09:00:00", "2024-03-18 09:30:00", 30, "Stand-up"),
        ("2024-04-08 09:00:00", "2024-04-08 09:30:00", 30, "Stand-up"),
        ("2024-04-02 10:00:00", None, None, "Moved"),
        ("2024-05-01", "2024-05-02", None, "Off"),
    ]
    assert (records(table)[0]["attendees"], table.complete) == ("a@example.com", True)


def test_an_endless_event_makes_the_table_incomplete(read):
    [table] = read("t.ics", calendar("UID:1\nDTSTART:20240101T090000\nRRULE:FREQ=YEARLY")).tables
    assert (len(table.rows), table.complete) == (2, False)
    assert table.warnings == ["events that repeat for ever are listed until 2025-12-31"]

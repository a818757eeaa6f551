"""The trade: products, dealers, orders, deliveries, support, mail and the lease."""

import json
from collections import namedtuple
from datetime import date, datetime, timedelta
from email.message import EmailMessage
from email.utils import format_datetime
from itertools import product
from statistics import mean

from drive import leader
from office import SITES

RANGES = {
    "Bicycles": (380, 1900, ["Dipper City", "Merlin Gravel", "Puffin Cargo", "Swift Road", "Wren Folding"]),
    "Parts": (
        8,
        140,
        ["Chain 11-speed", "Disc brake set", "Touring saddle", "Alloy wheel", "Bottom bracket"],
    ),
    "Accessories": (6, 85, ["Commuter helmet", "Pannier pair", "Front lamp", "Floor pump", "Shackle lock"]),
}
CARRIERS = {"Northway Freight": 3, "Parcel Otter": 2, "Greenhaul": 5}
"""The days within which each has promised to deliver."""

Product = namedtuple("Product", "sku name price")
Dealer = namedtuple("Dealer", "account name region terms credit_limit")
Delivery = namedtuple("Delivery", "order carrier dispatched delivered weight_kg")


def price_list(drive):
    products, rows = [], [["Trade price list 2024, before VAT"]]
    for group, (least, most, names) in RANGES.items():
        items = [
            Product(f"{group[0]}-{101 + n}", name, drive.money(least, most)) for n, name in enumerate(names)
        ]
        rows += [[], [group], ["SKU", "Product", "Price (£)"], *items]
        products += items
    file = drive.workbook("Sales/Price list.xlsx", {"Prices": rows})
    drive.ask("What do dealers pay for a Puffin Cargo, before VAT?", products[2].price, file)
    drive.ask(
        "Which accessory is the dearest on our price list?",
        max(products[10:], key=lambda p: p.price).name,
        file,
    )
    return products, file


def dealer_list(drive):
    pick = drive.random
    towns = ["Ashcombe", "Birkmoor", "Caldwick", "Dunhollow", "Elmsea", "Fenbury", "Garthside", "Holmstead"]
    names = [
        " ".join(name) for name in product(towns, ["Cycles", "Bike Works", "Wheelers", "Velo", "Spokes"])
    ]
    dealers = [
        Dealer(f"{310 + n * 11:06}", name, pick.choice(["North", "Midlands", "South", "Scotland"]),
               pick.choice(["N14", "N30", "PRE"]), pick.randrange(4, 60) * 500)
        for n, name in enumerate(names)
    ]  # fmt: skip
    file = drive.table("Sales/Dealers.csv", [Dealer._fields, *dealers])
    codes = drive.text(
        "Sales/README.md",
        "# Sales data\n\nIn Dealers.csv, `terms` is N14 or N30 (days to pay) or PRE (pays before "
        "dispatch), and `credit_limit` is in pounds.\n\nIn orders.json, `status` is F (fulfilled), "
        "X (cancelled) or H (held for a credit check). Only fulfilled orders count as revenue.\n",
    )
    drive.ask(f"What credit limit have we given {dealers[12].name}?", dealers[12].credit_limit, file)
    drive.ask("How many dealers have to pay up front?", sum(d.terms == "PRE" for d in dealers), file, codes)
    return dealers, file, codes


def order_book(drive):
    products, prices = price_list(drive)
    dealers, dealer_file, codes = dealer_list(drive)
    pick, orders = drive.random, []
    for n, day in enumerate(sorted(drive.day(last=date(2024, 12, 20)) for _ in range(420))):
        lines = [
            {"sku": item.sku, "quantity": pick.randint(1, 12), "unit_price": item.price}
            for item in pick.sample(products, pick.randint(1, 4))
        ]
        dealer = {"account": pick.choice(dealers).account, "reference": f"PO{pick.randrange(10**5, 10**6)}"}
        status = pick.choices("FXH", [88, 8, 4])[0]
        orders.append(
            {"id": f"SO-{24001 + n}", "date": day, "status": status, "dealer": dealer, "lines": lines}
        )
    file = drive.json("Sales/orders.json", {"currency": "GBP", "orders": orders})
    by_account = {dealer.account: dealer for dealer in dealers}
    done = [order for order in orders if order["status"] == "F"]

    def value(order):
        return sum(line["quantity"] * line["unit_price"] for line in order["lines"])

    def buyer(order):
        return by_account[order["dealer"]["account"]]

    drive.ask(f"What does order {orders[205]['id']} come to, in pounds?", value(orders[205]), file)
    reference = orders[333]["dealer"]["reference"]
    drive.ask(f"A dealer is chasing their {reference}. What is our order number?", orders[333]["id"], file)
    drive.ask(f"Which dealer placed order {orders[71]['id']}?", buyer(orders[71]).name, file, dealer_file)
    held = sum(order["status"] == "H" for order in orders)
    drive.ask("How many orders are waiting on a credit check?", held, file, codes)
    may = sum(value(order) for order in done if order["date"].month == 5)
    drive.ask("What was our revenue from orders placed in May 2024?", may, file, codes)
    region = leader((buyer(order).region, value(order)) for order in done)
    drive.ask("Which sales region brought in the most revenue?", region, file, dealer_file, codes)
    pumps = sum(
        line["quantity"] for order in done for line in order["lines"] if line["sku"] == products[13].sku
    )
    drive.ask("How many floor pumps went out on fulfilled orders?", pumps, file, prices, codes)
    return products, prices, done


def stock(drive, products, prices):
    counts = {item: [drive.random.randint(0, 90) for _ in SITES] for item in products}
    reorder = {item: drive.random.randrange(60, 160, 10) for item in products}
    rows = [
        ["Stock count, 20 December 2024"],
        [None, None, "Units on hand"],
        ["SKU", "Product", *SITES, "Reorder at"],
    ]
    rows += [[item.sku, item.name, *counts[item], reorder[item]] for item in products]
    rows += [[], ["Reorder when all three sites together hold less than the last column."]]
    file = drive.workbook("Operations/Stock count.xlsx", {"December": rows}, ["C2:E2"])
    drive.ask(
        "How many touring saddles were on the shelf in Glasgow at the last count?",
        counts[products[7]][2],
        file,
    )
    low = sum(sum(counts[item]) < reorder[item] for item in products)
    drive.ask("Going by the December stock count, how many products need reordering?", low, file)
    worth = sum(counts[item][0] * item.price for item in products[:5])
    drive.ask("At trade prices, what are the bicycles in stock in Leeds worth?", worth, file, prices)


def deliveries(drive, orders):
    log = []
    for order in orders:
        carrier = drive.random.choice(list(CARRIERS))
        sent = order["date"] + timedelta(drive.random.randint(0, 3))
        arrived = sent + timedelta(drive.random.randint(1, CARRIERS[carrier] + 1))
        log.append(Delivery(order["id"], carrier, sent, arrived, round(drive.random.uniform(2, 240), 1)))
    file = drive.table("Operations/Deliveries.tsv", [Delivery._fields, *log], "\t")
    sections = {
        "Promised times": [["Carrier", "Calendar days from dispatch"], *CARRIERS.items()],
        "Late deliveries": "A carrier credits us £18 for each delivery that takes longer than it promised.",
        "Damage": "Report damage to the carrier within 72 hours of delivery, with photographs.",
    }
    terms = drive.document("Operations/Carrier agreements.docx", "Carrier agreements", sections)
    days = {name: [(d.delivered - d.dispatched).days for d in log if d.carrier == name] for name in CARRIERS}
    drive.ask(f"When did order {log[150].order} reach the dealer?", log[150].delivered, file)
    average = float(mean(days["Greenhaul"]))
    drive.ask("How many days does Greenhaul take to deliver, on average? Two decimals.", average, file)
    credit = 18 * sum(taken > CARRIERS["Parcel Otter"] for taken in days["Parcel Otter"])
    drive.ask("How many pounds in late-delivery credits has Parcel Otter run up?", credit, file, terms)
    drive.ask("How many hours do we have to tell a carrier that goods arrived damaged?", 72, terms)


def support(drive, people, products):
    pick = drive.random
    agents = [person.name for person in people if person.department == "Support"]
    faults = ["arrived scratched", "missing bolts", "wrong colour sent", "warranty claim", "manual wanted"]
    tickets = [
        {
            "ticket": 5000 + n,
            "opened": str(drive.day()),
            "product": pick.choice(products).name,
            "issue": pick.choice(faults),
            "agent": pick.choice(agents),
            "resolution": {"hours": pick.randint(1, 96), "rating": pick.randint(1, 5)}
            if pick.random() < 0.9
            else None,
        }
        for n in range(380)
    ]
    file = drive.text("Support/tickets.jsonl", "".join(json.dumps(ticket) + "\n" for ticket in tickets))
    closed = [ticket for ticket in tickets if ticket["resolution"]]
    drive.ask("How many support tickets are still unresolved?", len(tickets) - len(closed), file)
    drive.ask("Who handled support ticket 5217?", tickets[217]["agent"], file)
    worst = leader((ticket["product"], ticket["issue"] == "warranty claim") for ticket in tickets)
    drive.ask("Which product drew the most warranty claims?", worst, file)
    rating = mean(ticket["resolution"]["rating"] for ticket in closed if ticket["issue"] == "missing bolts")
    drive.ask(
        "What average rating did we get on tickets about missing bolts? Two decimals.", float(rating), file
    )


def message(sender, day, subject, body):
    mail = EmailMessage()
    mail["From"], mail["To"], mail["Subject"] = sender, "purchasing@ternhill.example", subject
    mail["Date"] = format_datetime(datetime(day.year, day.month, day.day, 9, 30))
    mail.set_content(body)
    return mail.as_string()


def mailbox(drive):
    frames, saddles, boxes = "sales@beraud.example", "export@vantini.example", "quotes@boxwell.example"
    mails = [
        (frames, date(2024, 4, 9), "Gravel frames", "Your 120 gravel frames will leave our works on 6 May."),
        (frames, date(2024, 4, 29), "Re: Gravel frames", "The paint line is down. They now leave on 27 May."),
        (saddles, date(2024, 8, 20), "Prices for 2025", "From January all our saddles go up by 6.5%."),
        (boxes, date(2024, 2, 12), "Bicycle cartons", "We can do £3.85 a carton, with a minimum of 750."),
    ]
    for _ in range(110):
        sender, number = drive.random.choice([frames, saddles, boxes]), drive.random.randrange(3000, 9999)
        subject = drive.random.choice(["Order confirmation", "Dispatch note", "Statement of account"])
        body = f"Hello,\n\nThis is to confirm {subject.lower()} {number}. Please quote it in any reply."
        mails.append((sender, drive.day(), f"{subject} {number}", body))
    mails.sort(key=lambda mail: mail[1])
    file = drive.text(
        "Mail/purchasing.mbox", "".join(f"From {m[0]} {m[1].ctime()}\n{message(*m)}\n" for m in mails)
    )
    drive.ask(
        "After the delay, on what date in 2024 were the gravel frames due to ship?", date(2024, 5, 27), file
    )
    drive.ask("By what percentage is our saddle supplier raising prices for 2025?", 6.5, file)
    drive.ask("What would the smallest order of bicycle cartons cost at the quoted price?", 750 * 3.85, file)
    drive.ask(
        f"How many emails has purchasing had from {boxes}?", sum(mail[0] == boxes for mail in mails), file
    )
    notice = "Policy GL-448210 renews on 1 March 2025. The premium is £9,840, and the excess rises to £750."
    saved = message("renewals@harbourmutual.example", date(2024, 12, 2), "Your liability insurance", notice)
    drive.ask(
        "What is our liability insurance policy number?", "GL-448210", drive.text("Mail/Insurance.eml", saved)
    )


def lease(drive):
    pages = [
        """Lease of Unit 7, Canal Wharf, Leeds

1. Parties. Wharfside Estates lets the warehouse to Ternhill Cycle Supply.
2. Premises. The floor area is 2,350 square metres, with 14 parking spaces.
3. Term. The lease starts on 1 July 2021 and ends on 30 June 2031.
4. Rent. The rent is GBP 148,000 a year, paid quarterly in advance.""",
        """5. Deposit. The tenant has lodged GBP 37,000, to be returned when the lease ends.
6. Break. The tenant may leave on 30 June 2026 by giving nine months of written notice.
7. Repairs. The landlord keeps the roof and walls; the tenant keeps all else.
8. Use. No more than 400 lithium batteries may be stored on the premises.""",
    ]
    file = drive.pdf("Operations/Warehouse lease.pdf", pages)
    drive.ask("How many months' notice must we give to get out of the Leeds warehouse early?", 9, file)
    drive.ask("What is the yearly rent per square metre at Canal Wharf, to the penny?", 148_000 / 2350, file)
    drive.ask("How many lithium batteries does the landlord let us keep on site?", 400, file)

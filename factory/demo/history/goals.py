"""The invented owner's larger requests and the work in hand, each with how many hours ago it began."""

from typing import Any

from factory.demo.history.script import Sketch, Wish


def _new(
    title: str, path: str, code: str, accept: str, objection: str = "It fails on empty input.", **how: Any
) -> Sketch:
    """A sketch that adds one small module."""
    project, spec = how.pop("project", "shop"), f"Add `{path}`, and leave other modules as they are."
    return Sketch(project, title, path, "", f'"""{title}."""\n\n\n{code}\n', (accept,), objection, spec, **how)


_TOTAL = '''"""What a basket costs."""

from decimal import Decimal

from shop.tax import tax_on


def total(basket):
    goods = sum((line.price * line.quantity for line in basket.lines), Decimal(0))
    return goods + tax_on(goods, basket.country)


def is_free(basket):
    return total(basket) == 0
'''
REDEEM = Sketch(
    "shop",
    "Redeem a gift card at checkout",
    "src/checkout/total.py",
    _TOTAL,
    _TOTAL.replace("total(basket):\n    goods", "total(basket, card=None):\n    goods").replace(
        "    return goods + tax_on(goods, basket.country)\n",
        "    due = goods + tax_on(goods, basket.country)\n    if card is None or card.expired:\n        return due\n"
        "    # A card is a way to pay, not a discount, so it comes off after tax.\n"
        "    return due - min(due, card.balance)\n",
    ),
    (
        "A card's balance comes off the total, after tax.",
        "The total is never below zero.",
        "An expired card pays nothing.",
    ),
    "A $50 card on a $30 basket gives a total of **-$20**, which the payment step treats as a refund.",
    "Let `total` take a gift card. The card is a **way to pay**, so tax is still due on the goods.",
    needs=(0,),
    setbacks=("qa",),
    denials=1,
)
GIFT_CARDS = Wish(
    "shop",
    "Let customers buy gift cards and spend them at checkout. A card can be spent in parts, and I want to see what is "
    "still owed on all of them.",
    "Gift cards",
    (
        "A customer can buy a card and receives its code by email.",
        "A card pays for all or part of an order, and keeps the rest.",
        "The admin page shows the total still owed.",
    ),
    (
        _new(
            "Add a ledger of gift card balances",
            "src/cards/ledger.py",
            "def balance(card):\n    return sum(entry.amount for entry in card.entries)",
            "A balance is the sum of its entries.",
        ),
        REDEEM,
        _new(
            "Sell gift cards as a product",
            "src/cards/sale.py",
            "def issue(order):\n    return [Card.worth(line.price) for line in order.lines if line.is_card]",
            "Paying for a card issues it.",
            needs=(0,),
        ),
        _new(
            "Report what is owed on unspent cards",
            "src/cards/owed.py",
            "def owed(cards):\n    return sum(card.balance for card in cards if not card.expired)",
            "The total leaves out expired cards.",
            needs=(0,),
            stops="qa",
        ),
        _new(
            "Refund to the card that paid",
            "src/cards/refund.py",
            "def refund(order):\n    order.card.credit(order.paid_by_card)",
            "A refund restores the balance.",
            "Refunding twice credits the card twice.",
            needs=(1,),
            setbacks=("reviewer",),
            denials=1,
            stops="coder",
        ),
        _new(
            "Email the code to the recipient",
            "src/cards/email.py",
            'def send(card, mail):\n    mail.send(card.recipient, "gift_card", code=card.code)',
            "The recipient gets one email.",
            needs=(2,),
            stops="landing",
        ),
        _new(
            "Show card history in the account",
            "src/cards/history.py",
            "def history(card):\n    return sorted(card.entries, key=lambda entry: entry.at)",
            "Purchases and refunds are listed in order.",
            needs=(4, 5),
        ),
    ),
)
STOCK = Wish(
    "shop",
    "We keep selling things that we have run out of. Stop that, and warn me before it happens.",
    "Never oversell",
    ("Two buyers cannot both get the last item.", "Low stock sends one warning a day."),
    (
        _new(
            "Reserve stock when checkout begins",
            "src/stock/reserve.py",
            "def reserve(db, item):\n"
            '    return db.run("update stock set free = free - 1 where item = ? and free > 0", item)',
            "The last item is reserved once.",
            "Two requests at once both read `free = 1`, and both succeed.",
            setbacks=("qa",),
        ),
        _new(
            "Release reservations after 15 minutes",
            "src/stock/release.py",
            "def stale(reservations, now):\n    return [each for each in reservations if now - each.at > 900]",
            "An abandoned basket frees its items.",
            needs=(0,),
        ),
        _new(
            "Warn daily about low stock",
            "src/stock/warn.py",
            "def low(items):\n    return [item for item in items if item.free < item.minimum]",
            "One email lists every low item.",
            needs=(0,),
        ),
    ),
)
FEEDS = Wish(
    "docs-site",
    "People ask for a way to follow new articles. Give them a feed.",
    "A feed of new articles",
    ("A feed reader shows the newest 20 articles.",),
    (
        _new(
            "Publish an Atom feed",
            "src/feed/atom.py",
            'def feed(articles):\n    return render("atom.xml", articles=articles[:20])',
            "The feed is valid Atom.",
            project="docs-site",
            setbacks=("check",),
        ),
        _new(
            "Link the feed from every page",
            "src/feed/link.py",
            'def link():\n    return {"rel": "alternate", "href": "/feed.xml"}',
            "Readers find the feed from any page.",
            project="docs-site",
            needs=(0,),
        ),
    ),
    org="growth",
)
CURRENCIES = Wish(
    "shop",
    "Show prices in the customer's own currency",
    question="Should customers also pay in their own currency, or only see an estimate in it?",
)

WISHES = ((19 * 24, STOCK), (8 * 24, FEEDS), (2.2, GIFT_CARDS), (0.4, CURRENCIES))
SKETCHES = (
    (
        1.5,
        _new(
            "Drop the unused legacy_orders table",
            "src/migrations/drop_legacy.py",
            'def up(db):\n    db.run("drop table legacy_orders")',
            "The table is gone.",
            "This deletes 41,000 rows for good, and the task does not say that they are backed up.",
            stops="approval",
        ),
    ),
    (
        1.1,
        _new(
            "Add a sitemap",
            "src/site/sitemap.py",
            "def sitemap(articles):\n    return [article.url for article in articles if article.public]",
            "Drafts are left out.",
            project="docs-site",
            org="growth",
            stops="judge",
        ),
    ),
    (
        0.9,
        _new(
            "Resize images on upload",
            "src/site/resize.py",
            "def resize(image):\n    return image.fit(1600, 1600)",
            "No stored image is wider than 1,600 pixels.",
            project="docs-site",
            org="growth",
            stops="qa",
            quiet=190,
        ),
    ),
    (
        0.6,
        _new(
            "Retry failed payment webhooks",
            "src/payments/retry.py",
            "def delay(attempt):\n    return min(2**attempt, 3600)",
            "Each retry waits twice as long as the last.",
            stops="queue",
        ),
    ),
    (
        0.2,
        _new(
            "Limit login attempts",
            "src/accounts/throttle.py",
            "def locked(attempts, now):\n    return sum(now - at < 900 for at in attempts) >= 5",
            "A sixth attempt in 15 minutes is refused.",
            stops="coder",
        ),
    ),
)

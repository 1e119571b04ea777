"""Invented files in the shape of other programs' exports. Each is read rightly, or its error says how."""

from typing import NamedTuple

import pytest

import likewise as lw
from likewise.errors import Option


class Export(NamedTuple):
    top: str
    line: str
    shape: tuple[int, int]
    roles: str = ""  # of a log
    answers: tuple[Option, ...] = ()


def text_of(export):
    """Twelve lines, of three users and four items, with ratings from 1 to 5."""
    lines = [
        export.line.format(n=n, u=n % 3, i=n % 4, r=1 + n % 5, q=1 + n % 2, d=13 + n, t=1709283600 + 60 * n, e=event)
        for n, event in enumerate(["view", "addtocart", "transaction", "view"] * 3)
    ]
    return "\n".join([*export.top.splitlines(), *lines]) + "\n"


EXPORTS = {
    "etsy sold items": Export(
        "Sale Date,Item Name,Buyer,Quantity,Price,Item Total,Transaction ID,Listing ID,Date Paid,Order ID,SKU",
        "03/{d}/24,Mug {i},Pat {u},{q},9.50,19.00,70{n},55{i},03/{d}/2024,90{n},",
        (3, 4),
        "Buyer|Item Name|Quantity|Sale Date",
    ),
    "woocommerce order items": Export(
        "Order Number,Order Status,Order Date,First Name (Billing),Email (Billing),SKU,Item #,Item Name,Quantity",
        "10{n},Completed,2024-03-{d} 09:00,Pat,p{u}@example.com,M-{i},1,Mug {i},{q}",
        (3, 4),
        "SKU|Email (Billing)|Quantity|Order Date",
        (Option("item_col", "SKU"),),
    ),
    "amazon seller orders": Export(
        "order-id\torder-item-id\tpurchase-date\tpayments-date\tbuyer-email\tbuyer-name\tsku\tproduct-name",
        "111-{n}\t88{n}\t2024-03-{d}T09:00:00Z\t2024-03-{d}T10:00:00Z\tp{u}@example.com\tPat {u}\tM{i}\tMug {i}",
        (3, 4),
        "buyer-name|product-name|purchase-date",
    ),
    "square item details": Export(
        "Date,Time,Time Zone,Category,Item,Qty,SKU,Gross Sales,Transaction ID,Event Type,Customer ID,Customer Name",
        "2024-03-{d},09:15:00,Eastern Time (US & Canada),Drinks,Tea {i},{q}.0,,$4.00,T{n},Payment,C{u},Pat {u}",
        (3, 4),
        "Customer ID|Item|Qty|Date",
    ),
    "retailrocket events": Export(
        "timestamp,visitorid,event,itemid,transactionid",
        "{t}000,25{u},{e},35{i},",
        (3, 4),
        "visitorid|itemid|timestamp|event",
    ),
    "taobao behavior": Export(
        "",
        "1{u},22{i},41{i},{e},{t}",
        (3, 4),
        "0|1|3|4",
        (Option("user_col", 0), Option("item_col", 1), Option("event_col", 3)),
    ),
    "mixpanel events": Export(
        "Event Name,Time,Distinct ID,City,Operating System,Product ID",
        "Product Viewed,{t}.123,d-{u},Oslo,iOS,P{i}",
        (3, 4),
        "Distinct ID|Product ID|Time",
        (Option("user_col", "Distinct ID"),),
    ),
    "ga4 with few logins": Export(
        "event_date,event_timestamp,event_name,user_id,user_pseudo_id,item_id,item_name",
        "202403{d},{t}000000,view_item,,10{u}.17,S{i},Mug {i}",
        (3, 4),
        "user_pseudo_id|item_id|event_timestamp",
        (Option("user_col", "user_pseudo_id"),),
    ),
    "lastfm scrobbles": Export(
        "uts,utc_time,artist,artist_mbid,album,album_mbid,track,track_mbid",
        '{t},"{d} Mar 2024, 09:00",Band {q},,Album {q},,Tune {i},',
        (1, 4),
        "track|utc_time",
        (Option("user_col", False),),
    ),
    "lastfm backup": Export(
        "",
        "2024-03-{d},10:42:53,Band {q},Tune {i}",
        (1, 4),
        "3|0",
        (Option("user_col", False), Option("item_col", 3)),
    ),
    "netflix viewing": Export(
        "Profile Name,Start Time,Duration,Attributes,Title,Supplemental Video Type,Device Type,Bookmark,Country",
        "Pat {u},2024-03-{d} 20:00:00,00:41:10,,Show {i},,TV,00:41:10,SE (Sweden)",
        (3, 4),
        "Profile Name|Title|Start Time",
    ),
    "goodreads library": Export(
        "Book Id,Title,Author,ISBN,My Rating,Average Rating,Number of Pages,Date Read,Date Added,Exclusive Shelf",
        '77{n},Book {n},A. Writer,"=""00{n}""",{r},3.9{q},2{d},,2024/03/{d},read',
        (1, 12),
        "Book Id|My Rating|Date Added",
        (Option("user_col", False),),
    ),
    "imdb ratings": Export(
        "Const,Your Rating,Date Rated,Title,URL,Title Type,IMDb Rating,Year,Num Votes,Release Date",
        "tt00{n},{r},2024-03-{d},Film {n},https://example.com/{n},movie,7.{q},19{d},12{n},19{d}-01-01",
        (1, 12),
        "Title|Your Rating|Date Rated",
        (Option("user_col", False),),
    ),
    "amazon reviews": Export(
        "overall,verified,reviewTime,reviewerID,asin,reviewerName,summary,unixReviewTime,vote",
        '{r}.0,True,"03 {d}, 2024",A{u},B00{i},Pat {u},Fine,{t},2',
        (3, 4),
        "reviewerID|asin|overall|unixReviewTime",
    ),
    "snap network": Export(
        "# Directed graph: links.txt\n# Who follows whom, in 2024\n# Nodes: 7 Edges: 12\n# FromNodeId\tToNodeId",
        "{u}\t1{i}",
        (3, 4),
        "# FromNodeId|ToNodeId",
    ),
    "surveymonkey answers": Export(
        "Respondent ID,Collector ID,Start Date,IP Address,How do you like,,Age\n,,,,tea,jam,Response",
        "1144{d},4001,03/{d}/2024 09:00:00 AM,192.0.2.{n},{r},{q},{d}",
        (12, 3),
        answers=(Option("header", 2), Option("columns", ["How do you like tea", "How do you like jam", "Age"])),
    ),
    "redcap records": Export(
        "record_id,redcap_survey_identifier,mood_timestamp,mood_1,mood_2,mood_3",
        "{d},,2024-03-{d} 09:00:00,{r},{q},{i}",
        (12, 3),
        answers=(Option("columns", ["mood_1", "mood_2", "mood_3"]),),
    ),
    "gct expression": Export(
        "#1.2\n12\t3\nName\tDescription\tS1\tS2\tS3",
        "ENSG{n}\tGene{n}\t{r}.5\t{q}.25\t{d}",
        (12, 3),
        answers=(
            Option("skip", 2),
            Option("columns", ["S1", "S2", "S3"]),
        ),
    ),
    "biom table": Export("# Constructed from biom file\n#OTU ID\tS1\tS2\tS3", "otu{n}\t{r}.0\t{q}.0\t{i}.0", (12, 3)),
    "word2vec text": Export("12 3", "w{n} 0.{r} -0.{q} 0.{d}", (12, 3), answers=(Option("skip", 1),)),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_is_read_rightly_or_asked_about(file, name):
    export = EXPORTS[name]
    path = file(text_of(export))
    given = {}
    while True:
        try:
            relation = lw.read(path, **given)
            break
        except lw.LikewiseError as error:
            answers = {each.name: each.value for each in export.answers if each in error.options}
            assert answers.keys() - given.keys(), error
            given |= answers
    assert relation.shape == export.shape
    assert "|".join(map(str, relation.schema.columns.values())) == export.roles

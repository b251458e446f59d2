"""Small feeds for the bank template, typed as text."""

CLIENTS = "client_id,updated_at,birth_date,job,marital,education,default,housing,loan,balance\n"
CONTACTS = "contact_id,client_id,contacted_at,channel,duration,campaign,subscribed\n"
CONTACTS_WITH_HISTORY = CONTACTS.replace("\n", ",pdays,previous,poutcome\n")


def client(id, updated_at, job="admin", balance=100):
    return f"{id},{updated_at},1980-03-10,{job},single,primary,no,no,no,{balance}\n"


def contact(id, client_id, at, subscribed="no", calls=1, history=()):
    return ",".join(map(str, (id, client_id, at, "cellular", 60, calls, subscribed, *history))) + "\n"


def edit_model(mart, old, new):
    path = mart.folder / "mart.toml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))

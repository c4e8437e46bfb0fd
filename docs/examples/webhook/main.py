"""A webhook that records a payment and tells a warehouse."""

import httpx
from fastapi import FastAPI, HTTPException
from sqlalchemy import create_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

app = FastAPI()
engine = create_engine("sqlite:///dev.db")


class Base(DeclarativeBase):
    pass


class Payment(Base):
    __tablename__ = "payment"
    id: Mapped[str] = mapped_column(primary_key=True)
    cents: Mapped[int]


@app.post("/webhook")
def webhook(event: dict):
    with Session(engine) as session, session.begin():
        if session.get(Payment, event["id"]):
            raise HTTPException(409, "seen already")
        session.add(Payment(id=event["id"], cents=event["cents"]))
        httpx.post("https://warehouse.invalid/ship", json={"payment": event["id"]}, trust_env=False)


Base.metadata.create_all(engine)

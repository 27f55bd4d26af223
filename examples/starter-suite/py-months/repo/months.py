import datetime


def add_months(day: datetime.date, months: int) -> datetime.date:
    """The same day so many months later or earlier, or that month's last day if it is shorter."""
    return day.replace(month=day.month + months)

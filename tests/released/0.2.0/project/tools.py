from goldcall import tool


@tool
def get_weather(city: str) -> str:
    """Gives a city's weather."""
    return "snow" if city == "Oslo" else "sun"


@tool(live=True, inverse="stop_alerts")
def start_alerts(city: str) -> str:
    """Starts storm alerts for a city."""
    return "started"


@tool(live=True)
def stop_alerts(city: str) -> str:
    """Stops storm alerts for a city."""
    return "stopped"

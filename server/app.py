"""The Flower ServerApp."""

from collections.abc import Callable

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from isletguard.server.federation import Federation, Provider
from isletguard.server.outcome import FederationResult


def server_app(
    provider_of: Callable[[Context], Provider], finish: Callable[[FederationResult], None]
) -> ServerApp:
    app = ServerApp()

    @app.main()
    def main(grid: Grid, context: Context) -> None:
        finish(Federation(provider_of(context), grid).run())

    return app

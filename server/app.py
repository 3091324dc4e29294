"""The Flower ServerApp, which runs one federation."""

from collections.abc import Callable

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from isletguard.server.federation import Federation, Provider


def server_app(
    provider_of: Callable[[Context], Provider], on_finish: Callable[[], None] = lambda: None
) -> ServerApp:
    """Build the app. Flower's apps return nothing, so read the result with `FederationResult.load`."""
    app = ServerApp()

    @app.main()
    def main(grid: Grid, context: Context) -> None:
        Federation(provider_of(context), grid).run()
        on_finish()

    return app

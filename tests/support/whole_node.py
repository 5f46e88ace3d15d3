from hermit.gateway.cluster.server import ServerNode


class WholeNode(ServerNode):
    """A server that also runs every turn, so that a test's own process is a whole cluster."""

    def runs_turns(self, channel_id):
        return super().runs_turns(channel_id) or not self._channels.sends_over_connection(
            channel_id
        )

    def _wants(self, channel_id):
        return self.should_connect(channel_id)

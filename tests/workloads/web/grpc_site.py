"""Calls a server in this process."""

from concurrent.futures import ThreadPoolExecutor

import grpc
import jobs


class Shop:
    def Buy(self, request, context):
        return jobs.work(request.decode()).encode()

    def Sell(self, request, context):
        return jobs.work(request.decode()).encode()

    def Watch(self, request, context):
        yield jobs.work(request.decode()).encode()


shop, server = Shop(), grpc.server(ThreadPoolExecutor(2))
handlers = {
    "Buy": grpc.unary_unary_rpc_method_handler(shop.Buy),
    "Sell": grpc.unary_unary_rpc_method_handler(shop.Sell),
    "Watch": grpc.unary_stream_rpc_method_handler(shop.Watch),
}
server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("Shop", handlers)])
port = server.add_insecure_port("127.0.0.1:0")
server.start()
with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
    for _ in range(5):
        channel.unary_unary("/Shop/Buy")(b"0")
        channel.unary_unary("/Shop/Sell")(b"1")
        list(channel.unary_stream("/Shop/Watch")(b"2"))
server.stop(None)

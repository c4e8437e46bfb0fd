from mcp.server import MCPServer
from shop_tools import TOOLS

server = MCPServer("shop", log_level="ERROR")
for f in TOOLS.values():
    server.tool()(f)
server.run()

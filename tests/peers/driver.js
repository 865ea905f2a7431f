// The didcomm-node library behind JSON lines, answering the same calls as driver.py.
"use strict";
const { create } = require("./dids.js");
const { pack, serve, unpack } = require("./library.js");

serve({ create, unpack, pack: async (request) => (await pack(request))[0] });

// Checks a webhook's signature, and prints its payload: notice.cjs SECRET HEADERS BODY
"use strict";

const { Webhook } = require("standardwebhooks");

const [secret, headers, body] = process.argv.slice(2);
console.log(JSON.stringify(new Webhook(secret).verify(body, JSON.parse(headers))));

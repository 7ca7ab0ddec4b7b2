pawl 1 0000000000000001 000000f4 01c5401ef85b28a208fbcba74bd277bc44e4966a0af72f0f23a0043c7dcbc53c
{"format":1,"device":"gw-1","campaign":{"id":"e3166fc5a2c1d5571449b4ca","domain":{"authority":"acme","epoch":"59df7403f6379d46"}},"decided":[{"decision":"noted","code":"initialised","reason":"the state of device \"gw-1\" was made"}],"batch":1}

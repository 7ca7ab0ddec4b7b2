pawl 1 0000000000000003 000000f4 de5d54dac5c60d071d299dbc59fa0a54574ec783a917871cc90b5b70b188e66c
{"format":1,"device":"gw-1","campaign":{"id":"253308506c4bcbe9759c411f","domain":{"authority":"acme","epoch":"5ace5e2dd1982ecf"}},"decided":[{"decision":"noted","code":"initialised","reason":"the state of device \"gw-1\" was made"}],"batch":1}

pawl 1 0000000000000002 0000011e 5dbfba7923fd8700f94866137e73188ab9b2192b6d309d7cc62c248e3bbbf75b
{"format":1,"device":"gw-1","campaign":{"id":"253308506c4bcbe9759c411f","domain":{"authority":"acme","epoch":"5ace5e2dd1982ecf"},"ledger_nonce":"7705e89ca9c93938be085102"},"decided":[{"decision":"noted","code":"initialised","reason":"the state of device \"gw-1\" was made"}],"batch":1}

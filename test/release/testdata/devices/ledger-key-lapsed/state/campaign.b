pawl 1 0000000000000001 000000f4 d86338bb63ee8aeae4fb57ac373844095c860d9f8c58bc80d88d6d15d0c52a09
{"format":1,"device":"gw-1","campaign":{"id":"5ba4f1b10537b0deec740ce6","domain":{"authority":"acme","epoch":"ae5d88ecacc356df"}},"decided":[{"decision":"noted","code":"initialised","reason":"the state of device \"gw-1\" was made"}],"batch":1}

pawl 1 0000000000000001 000000f4 fd96f7ffe35368e6eac9db2f1e238b5b2d6c600dee46cd8f51500a865be481f9
{"format":1,"device":"gw-1","campaign":{"id":"712e052b7844af37166c67d5","domain":{"authority":"acme","epoch":"e1e93766050876ad"}},"decided":[{"decision":"noted","code":"initialised","reason":"the state of device \"gw-1\" was made"}],"batch":1}

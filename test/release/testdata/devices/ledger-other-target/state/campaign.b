pawl 1 0000000000000001 000000f4 1d1744cf2ad8c6dfc4d30c0d1b64e6830e44ea0f3feb3dcff05aceb59bdceff2
{"format":1,"device":"gw-1","campaign":{"id":"afdaf8473e213408a5262b6d","domain":{"authority":"acme","epoch":"7d6ad2307660e212"}},"decided":[{"decision":"noted","code":"initialised","reason":"the state of device \"gw-1\" was made"}],"batch":1}

pawl 1 0000000000000001 000000f4 28a107a7a060d60c7ab7650a6024c37746f77984e8f0c64096c24d5d2bcf3ede
{"format":1,"device":"gw-1","campaign":{"id":"dc780537b8442d82b62f57f2","domain":{"authority":"acme","epoch":"a87d43a7f828d24a"}},"decided":[{"decision":"noted","code":"initialised","reason":"the state of device \"gw-1\" was made"}],"batch":1}

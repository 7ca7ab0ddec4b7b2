pawl 1 0000000000000001 000000f4 be46ce12c6d7b11dddd4b0d6d4b04929b43719ddd37be94d58f10133fa169211
{"format":1,"device":"gw-1","campaign":{"id":"939d7b9f590d5b332f7c75c6","domain":{"authority":"acme","epoch":"b7e48983a329b826"}},"decided":[{"decision":"noted","code":"initialised","reason":"the state of device \"gw-1\" was made"}],"batch":1}

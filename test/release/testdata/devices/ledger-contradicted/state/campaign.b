pawl 1 0000000000000001 000000f4 b006ce85561113991de41d865cc07b3aaed9ffaaacceadbd9dfc2dcb833f23a8
{"format":1,"device":"gw-1","campaign":{"id":"207502ec44cbf445613f4d81","domain":{"authority":"acme","epoch":"b9fecc8cae2a6a7c"}},"decided":[{"decision":"noted","code":"initialised","reason":"the state of device \"gw-1\" was made"}],"batch":1}

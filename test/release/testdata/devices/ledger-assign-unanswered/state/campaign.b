pawl 1 0000000000000001 000000f4 015bad4a0258ca34a7516a9b2bdb9841044cf3524f8ba439a837f52bb6163347
{"format":1,"device":"gw-1","campaign":{"id":"effc7a8713d7498b6d27865f","domain":{"authority":"acme","epoch":"6c012e885c53051d"}},"decided":[{"decision":"noted","code":"initialised","reason":"the state of device \"gw-1\" was made"}],"batch":1}

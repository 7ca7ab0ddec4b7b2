pawl 1 0000000000000001 000000f4 7951cbddf16f39eaf200675af3d9f1039c232ec15d21c718d4d8d32e0f09bb3d
{"format":1,"device":"gw-1","campaign":{"id":"253308506c4bcbe9759c411f","domain":{"authority":"acme","epoch":"5ace5e2dd1982ecf"}},"decided":[{"decision":"noted","code":"initialised","reason":"the state of device \"gw-1\" was made"}],"batch":1}

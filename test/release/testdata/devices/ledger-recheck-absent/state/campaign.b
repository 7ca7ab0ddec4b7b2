pawl 1 0000000000000001 000000f4 ca677fbddb91e1df251cc3627e9d60036947bb1f7cdb364200149aee4a47191f
{"format":1,"device":"gw-1","campaign":{"id":"e87e4a9435c34c4065e5dc9d","domain":{"authority":"acme","epoch":"60a5768a354db43b"}},"decided":[{"decision":"noted","code":"initialised","reason":"the state of device \"gw-1\" was made"}],"batch":1}

pawl 1 0000000000000001 00000116 687178a996c4a87ccb9368d1ce89146a4e3affb4c378be4e9011c5b0cb53f1ac
{"format":1,"device":"gw-1","chain":[{"authority":"acme","epoch":"6c012e885c53051d","root_keys":[{"kty":"OKP","crv":"Ed25519","x":"esyL85O91HAz5yfLS3zPOH5P-7wdZDRCSbG71U-_EpQ"}],"signing_keys":[{"kty":"OKP","crv":"Ed25519","x":"aw0sBe8wx_MXby_t34UN46E6cYqkIUCyCfNe47R0R-8"}]}]}

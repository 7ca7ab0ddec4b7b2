pawl 1 0000000000000001 00000116 e6a0fb3be2f6588457398f7429e1475a5879e6dc252430ba99226e330e8afdf3
{"format":1,"device":"gw-1","chain":[{"authority":"acme","epoch":"7d6ad2307660e212","root_keys":[{"kty":"OKP","crv":"Ed25519","x":"klj0_UCQLSXjPruB5Vi6_8v2gYw2USpbbxs7dDSCXsQ"}],"signing_keys":[{"kty":"OKP","crv":"Ed25519","x":"03Dq5GS9w_6QQpUUUgAVj9WKa-t74SrofMD6erCTGtg"}]}]}

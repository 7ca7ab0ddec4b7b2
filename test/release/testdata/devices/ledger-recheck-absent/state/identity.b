pawl 1 0000000000000001 00000116 aaa847cee0717944c158de68167e7f0f254f3b058275d8f424bb3eb1a429182b
{"format":1,"device":"gw-1","chain":[{"authority":"acme","epoch":"60a5768a354db43b","root_keys":[{"kty":"OKP","crv":"Ed25519","x":"7tWmRZQv19hsH-joGrU5LVJGtKrW7rq5TR78D4AdVGA"}],"signing_keys":[{"kty":"OKP","crv":"Ed25519","x":"-HvxlVhrbEJdZSPUBuDsV8-AVZF5-yxoT6N9O9Fw7VU"}]}]}

pawl 1 0000000000000001 0000003d 00d43b48b1c751c80bb245e7decc35ed5c4b4fd7ce8b0b9ed7ceecba0aed541a
{"format":1,"id":"9be337aca1b3245090eceb8c","device":"gw-1"}

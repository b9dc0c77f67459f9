from benchmarks.manual import renew

renew()

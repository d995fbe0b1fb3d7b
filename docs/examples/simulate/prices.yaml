# Made-up hourly prices for the instance types in day.jsonl.
m5.2xlarge: $0.40
m5.4xlarge: $0.80

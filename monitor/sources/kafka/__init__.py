"""Reading from and writing to Kafka, through either of two client libraries."""

<?xml version="1.0"?>
<configuration>
  <!-- Without this, local mappers run one after another. -->
  <property><name>mapreduce.local.map.tasks.maximum</name><value>2</value></property>
</configuration>

<?xml version="1.0"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>ladle.tests</groupId>
  <artifactId>hadoop</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.hadoop</groupId><artifactId>hadoop-common</artifactId><version>3.4.1</version>
    </dependency>
    <dependency>
      <groupId>org.apache.hadoop</groupId><artifactId>hadoop-hdfs</artifactId><version>3.4.1</version>
    </dependency>
    <dependency>
      <groupId>org.apache.hadoop</groupId><artifactId>hadoop-hdfs-client</artifactId><version>3.4.1</version>
    </dependency>
    <!-- Hadoop's LZ4 codec needs this but does not bring it. -->
    <dependency>
      <groupId>org.lz4</groupId><artifactId>lz4-java</artifactId><version>1.8.0</version>
    </dependency>
    <!-- Maven would pick a version too old for Hadoop's jackson-databind. -->
    <dependency>
      <groupId>com.fasterxml.jackson.core</groupId><artifactId>jackson-core</artifactId><version>2.12.7</version>
    </dependency>
  </dependencies>
</project>
